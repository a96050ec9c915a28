qsm_library(db qsm_base qsm_model qsm_proto PkgConfig::libxxhash PkgConfig::libzstd)
