qsm_program(qsmctl qsm_api qsm_peer PkgConfig::smartcols)
