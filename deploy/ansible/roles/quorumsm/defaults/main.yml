---
# Two have no default, and are paths on the control host: quorumsm_package, the .deb, and quorumsm_partitions.

# The inventory's group of all members.
quorumsm_group: quorumsm
# For each host, quorumsm_address is its name or address on Ethernet (default: its name in the inventory).
quorumsm_port: 7471
quorumsm_priority: 14
quorumsm_master_priority: 15
# Further lines of qsmd.conf, as {guid: "0x0002c90300a1b2c1", qos: "TRUE"}. Quote hex numbers.
# m_key is auto unless it is given here.
quorumsm_options: {}
quorumsm_reboot_timeout: 1200
