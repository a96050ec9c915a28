qsm_program(qsmctl qsm_base qsm_config qsm_peer qsm_proto PkgConfig::jansson PkgConfig::smartcols)
