qsm_program(qsmd qsm_http qsm_member qsm_peer PkgConfig::libuv PkgConfig::libsystemd Threads::Threads)
