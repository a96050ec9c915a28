find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

foreach(module glib-2.0 libibumad libibmad libuv libprotobuf-c gnutls jansson smartcols libxxhash libzstd libsystemd
               libmicrohttpd sqlite3)
    pkg_check_modules(${module} REQUIRED IMPORTED_TARGET ${module})
endforeach()
if(QSM_TESTS)
    pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
endif()

pkg_check_modules(raft IMPORTED_TARGET raft>=0.22)
if(NOT raft_FOUND)
    message(FATAL_ERROR "QuorumSM needs libraft 0.22 or later: older ones can lose committed entries. "
                        "Debian 12 has it in bookworm-backports (scripts/install-packages build installs it) and "
                        "Debian 13 has it as libraft-dev. Elsewhere, build it from https://github.com/cowsql/raft.")
endif()
