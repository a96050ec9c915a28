# The reproductions link nothing of QuorumSM. They crash on purpose, and corrupt their heaps, so they get no sanitizer.
foreach(name consensus storage)
    add_executable(libraft-${name} ${name}.c cases.c)
    set_target_properties(libraft-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    target_compile_options(libraft-${name} PRIVATE -fno-sanitize=all)
    target_link_options(libraft-${name} PRIVATE -fno-sanitize=all)
    target_link_libraries(libraft-${name} PRIVATE ${raft_LINK_LIBRARIES} PkgConfig::libuv)
    target_include_directories(libraft-${name} SYSTEM PRIVATE ${raft_INCLUDE_DIRS})
    if(raft_VERSION VERSION_EQUAL 0.22.1) # A later one may have mended them.
        add_test(NAME libraft_${name} COMMAND libraft-${name})
        set_tests_properties(libraft_${name} PROPERTIES LABELS unit TIMEOUT 300)
    endif()
endforeach()

add_test(NAME libraft_with_assertions_is_refused
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-ndebug ${CMAKE_COMMAND} ${CMAKE_C_COMPILER})
set_tests_properties(libraft_with_assertions_is_refused PROPERTIES LABELS unit TIMEOUT 300)
