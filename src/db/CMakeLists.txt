qsm_library(db qsm_config qsm_proto PkgConfig::libxxhash PkgConfig::libzstd)
