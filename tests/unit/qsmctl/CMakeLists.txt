qsm_unit_tests(qsm_api)
target_compile_definitions(test_qsmctl_commands PRIVATE QSMCTL="$<TARGET_FILE:qsmctl>")
add_dependencies(test_qsmctl_commands qsmctl)
