qsm_library(base PkgConfig::libprotobuf-c)
