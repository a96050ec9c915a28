add_executable(umad_probe umad_probe.c)
set_target_properties(umad_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(umad_probe PRIVATE PkgConfig::libibumad PkgConfig::glib-2.0)
# A qsmd that opens its port for one more MAD class, as a later version will.
add_executable(qsmd_more_classes ${PROJECT_SOURCE_DIR}/src/qsmd/main.c more_classes.c)
set_target_properties(qsmd_more_classes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(qsmd_more_classes PRIVATE qsm_qsmd)
add_custom_target(model_tests)
add_dependencies(model_tests umad_probe qsmd_more_classes e2e_programs)

file(GLOB drivers CONFIGURE_DEPENDS test_*.py)
foreach(driver ${drivers})
    get_filename_component(stem ${driver} NAME_WE)
    string(REGEX REPLACE "^test" model name ${stem})
    add_test(NAME ${name} COMMAND /usr/bin/python3 -B ${driver} -v)
    set_tests_properties(${name} PROPERTIES LABELS model TIMEOUT 300 ENVIRONMENT
                         "G_SLICE=always-malloc;QSM_BUILD=${PROJECT_BINARY_DIR};QSM_SOURCE=${PROJECT_SOURCE_DIR}")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "namespaces cannot be made")
endforeach()
