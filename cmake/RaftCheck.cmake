# Stops unless this libraft was built with NDEBUG. Its assertions fire on faults that the shim survives, such as a write
# that fails. The check runs again when the file changes.
function(qsm_check_raft library)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${library})
    if(NOT library MATCHES "\\.a$")
        set(table --dynamic) # A stripped shared library has no other.
    endif()
    execute_process(COMMAND ${CMAKE_NM} ${table} ${library} OUTPUT_VARIABLE symbols ERROR_VARIABLE complaint)
    if(NOT symbols MATCHES " raft_step")
        message(FATAL_ERROR "Cannot tell whether ${library} was built with NDEBUG: ${CMAKE_NM} finds no raft_step in it. "
                            "${complaint}")
    elseif(symbols MATCHES " U __assert_fail")
        message(FATAL_ERROR "${library} was built with assertions, which would end qsmd on faults that it otherwise "
                            "mends. Build libraft with NDEBUG: configure it without --enable-debug. Debian's package "
                            "is built so.")
    endif()
endfunction()
