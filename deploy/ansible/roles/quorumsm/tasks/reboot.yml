---
- name: Wait until the cluster can do without this member
  ansible.builtin.command: qsmctl ok-to-stop {{ inventory_hostname_short }}
  register: quorumsm_ok_to_stop
  until: quorumsm_ok_to_stop.rc == 0
  retries: 30
  delay: 2
  changed_when: false
  check_mode: false

- name: Reboot, which hands over the role first
  ansible.builtin.reboot:
    reboot_timeout: "{{ quorumsm_reboot_timeout }}"

- name: Wait for the member to catch up
  ansible.builtin.import_tasks: healthy.yml
