qsm_library(route PkgConfig::libxxhash)
