# The model's server, with switches whose firmware relays directed SMPs.
add_executable(qsm-fabric-relaying ${PROJECT_SOURCE_DIR}/sim/umad/main.c
               ${PROJECT_SOURCE_DIR}/sim/fabric/hardware/forward.c)
target_compile_definitions(qsm-fabric-relaying PRIVATE RELAYS_IN_FIRMWARE=true)
target_link_libraries(qsm-fabric-relaying PRIVATE qsm_umad)
add_dependencies(qsm-fabric-relaying qsm-umad)
