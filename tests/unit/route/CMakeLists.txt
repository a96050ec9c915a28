qsm_unit_tests(qsm_route qsm_sm)

add_executable(route-bench EXCLUDE_FROM_ALL bench/main.c bench/topology.c)
target_link_libraries(route-bench PRIVATE route_support)
