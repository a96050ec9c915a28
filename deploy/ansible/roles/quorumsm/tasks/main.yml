---
- name: Copy the package
  ansible.builtin.copy:
    src: "{{ quorumsm_package }}"
    dest: /var/cache/quorumsm.deb
    mode: "0644"

- name: Install the package
  ansible.builtin.apt:
    deb: /var/cache/quorumsm.deb
  notify: Give qsmd the devices

- name: Make the folder of the files
  ansible.builtin.file:
    path: /etc/quorumsm
    state: directory
    group: quorumsm
    mode: "0750"

- name: Share the cluster key
  ansible.builtin.import_tasks: key.yml

- name: Write the partitions
  ansible.builtin.copy:
    src: "{{ quorumsm_partitions }}"
    dest: /etc/quorumsm/partitions.conf
    group: quorumsm
    mode: "0640"
    validate: qsmctl check -F /dev/null -P %s
  notify: Reload qsmd

- name: Write the options
  ansible.builtin.template:
    src: qsmd.conf.j2
    dest: /etc/quorumsm/qsmd.conf
    group: quorumsm
    mode: "0640"
    validate: qsmctl check -F %s
  diff: false  # The options may hold keys.
  notify: Reload qsmd

- name: Apply the changes
  ansible.builtin.meta: flush_handlers

- name: Start qsmd, now and at boot
  ansible.builtin.systemd:
    name: qsmd
    state: started
    enabled: true

- name: Wait for the cluster
  ansible.builtin.import_tasks: healthy.yml
