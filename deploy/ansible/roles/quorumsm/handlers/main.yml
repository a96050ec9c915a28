---
- name: Give qsmd the devices
  ansible.builtin.command: udevadm trigger --settle --subsystem-match=infiniband_mad
  changed_when: true

# Never a restart, which would move the master. This starts a qsmd that is not running.
- name: Reload qsmd
  ansible.builtin.systemd:
    name: qsmd
    state: reloaded
