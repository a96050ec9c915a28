qsm_library(cluster qsm_fabric qsm_member qsm_peer qsm_world)
add_executable(qsm-sim main.c)
target_link_libraries(qsm-sim PRIVATE qsm_cluster)
