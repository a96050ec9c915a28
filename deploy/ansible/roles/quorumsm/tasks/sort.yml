---
- name: Start only from a healthy cluster
  ansible.builtin.import_tasks: healthy.yml

- name: Put this member with the master or the standbys
  ansible.builtin.group_by:
    key: quorumsm_{{ 'master' if (quorumsm_status.stdout | from_json).master == inventory_hostname_short else 'standby' }}
  changed_when: false
