---
- name: Install QuorumSM
  hosts: quorumsm
  become: true
  any_errors_fatal: true
  roles:
    - quorumsm
