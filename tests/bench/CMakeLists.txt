add_executable(qsm-churn churn.c)
target_link_libraries(qsm-churn PRIVATE qsm_cluster)

# The model's server, with hosts that load the SA and the commands that steer them.
add_executable(sa_fabric ${PROJECT_SOURCE_DIR}/sim/umad/main.c caller.c commands.c storm.c tables.c)
set_source_files_properties(${PROJECT_SOURCE_DIR}/sim/umad/main.c PROPERTIES COMPILE_DEFINITIONS console_run=sa_console_run)
set_target_properties(sa_fabric PROPERTIES OUTPUT_NAME qsm-fabric RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
target_include_directories(sa_fabric PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(sa_fabric PRIVATE qsm_umad)
add_dependencies(sa_fabric qsm-umad)

add_custom_target(sa_benchmark)
add_dependencies(sa_benchmark sa_fabric qsmd qsmctl)

add_executable(sa-records sa_records.c)
target_link_libraries(sa-records PRIVATE qsm_api qsm_sa)

add_executable(idle-responder idle_responder.c)
target_link_libraries(idle-responder PRIVATE PkgConfig::libibumad)

add_executable(smp-sender smp_sender.c)
target_link_libraries(smp-sender PRIVATE PkgConfig::libibumad PkgConfig::glib-2.0)
add_subdirectory(relaying)
