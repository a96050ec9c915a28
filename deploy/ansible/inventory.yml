---
quorumsm:
  hosts:
    sm1:
    sm2:
    sm3:
  vars:
    quorumsm_package: ../../build-deb/quorumsm_0.3.0_amd64.deb
    # Every port reaches every other. A fabric with tenants needs its own file here.
    quorumsm_partitions: ../example/partitions.conf
