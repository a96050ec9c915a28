---
- name: Find the master
  hosts: quorumsm
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Sort the members by role
      ansible.builtin.import_role:
        name: quorumsm
        tasks_from: sort

- name: Reboot the members in turn, the master last
  hosts: quorumsm_standby:quorumsm_master
  become: true
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  tasks:
    - name: Reboot one member
      ansible.builtin.import_role:
        name: quorumsm
        tasks_from: reboot
