---
# Members outside --limit count too: a second key would split the cluster.
- name: Look for a key on every member
  ansible.builtin.stat:
    path: /etc/quorumsm/cluster.key
    get_checksum: false
  delegate_to: "{{ item }}"
  loop: "{{ groups[quorumsm_group] }}"
  register: quorumsm_keys

- name: Choose the member whose key counts
  ansible.builtin.set_fact:
    quorumsm_key_host: >-
      {{ quorumsm_keys.results | selectattr('stat.exists') | map(attribute='item') | first
         | default(ansible_play_hosts[0]) }}

- name: Make the key of a new cluster
  ansible.builtin.command:
    cmd: qsmctl keygen /etc/quorumsm/cluster.key
    creates: /etc/quorumsm/cluster.key
  when: inventory_hostname == quorumsm_key_host

- name: Read the key
  ansible.builtin.slurp:
    src: /etc/quorumsm/cluster.key
  delegate_to: "{{ quorumsm_key_host }}"
  register: quorumsm_key
  no_log: true

- name: Write the key where there is none
  ansible.builtin.copy:
    content: "{{ quorumsm_key.content | b64decode }}"
    dest: /etc/quorumsm/cluster.key
    force: false
    mode: "0600"
  no_log: true

- name: Give the key to qsmd
  ansible.builtin.file:
    path: /etc/quorumsm/cluster.key
    owner: quorumsm
    mode: "0600"
