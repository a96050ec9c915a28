add_custom_target(e2e_programs)
add_dependencies(e2e_programs qsmd qsmctl qsm-fabric fabprobe smptally)
if(QSM_SANITIZE)
    return() # ibsim's library trips the sanitizers.
endif()

set(environment PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/yardstick QSM_BIN=$<TARGET_FILE_DIR:qsmd>
                YARDSTICK_BIN=$<TARGET_FILE_DIR:fabprobe>)
set(unittest /usr/bin/python3 -B -m unittest --verbose)

file(GLOB tests CONFIGURE_DEPENDS test_*.py)
foreach(source ${tests})
    get_filename_component(module ${source} NAME_WE)
    string(REGEX REPLACE "^test" e2e name ${module})
    add_test(NAME ${name} COMMAND ${unittest} ${module} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES LABELS ibsim TIMEOUT 400 SKIP_REGULAR_EXPRESSION "OK \\(skipped="
                         ENVIRONMENT "${environment};YARDSTICK_PATIENCE_S=40")
endforeach()

add_custom_target(long_run COMMAND ${CMAKE_COMMAND} -E env ${environment} YARDSTICK_PATIENCE_S=1200 ${unittest} long_run
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} USES_TERMINAL)
add_dependencies(long_run e2e_programs)
