add_custom_target(kernel_tests)
if(QSM_SANITIZE OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    return()
endif()
add_dependencies(kernel_tests kernel_bed)

# The time is a guard against a guest that hangs. Scenarios have their own patience, on the guest's clock.
function(kernel_test name)
    add_test(NAME kernel_${name} COMMAND /usr/bin/python3 -B ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(kernel_${name} PROPERTIES LABELS kernel TIMEOUT 1800 ENVIRONMENT
                         "QSM_BUILD=${PROJECT_BINARY_DIR};QSM_BIN=$<TARGET_FILE_DIR:qsmd>")
endfunction()

file(GLOB files CONFIGURE_DEPENDS scenarios/*.sh)
foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    kernel_test(${name} run ${name} --manager qsmd)
    kernel_test(${name}_opensm run ${name} --manager opensm)
endforeach()
kernel_test(sandbox test_sandbox.py -v)
