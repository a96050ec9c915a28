# Each layer calls only those before it. A packet or an event goes upwards through a hook, which assembly.c installs.
foreach(layer core hardware firmware linux inspect hosts)
    add_subdirectory(${layer})
endforeach()
qsm_library(fabric qsm_fabric_firmware qsm_fabric_hosts)
