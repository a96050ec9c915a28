qsm_library(umad qsm_fabric PkgConfig::libuv)
add_executable(qsm-fabric main.c)
target_link_libraries(qsm-fabric PRIVATE qsm_umad)
add_dependencies(qsm-fabric qsm-umad qsm-slow-disk)
