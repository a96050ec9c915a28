---
- name: Wait until the cluster is healthy
  ansible.builtin.command: qsmctl status --json
  register: quorumsm_status
  until: quorumsm_status.rc == 0
  retries: 60
  delay: 2
  changed_when: false
  check_mode: false
