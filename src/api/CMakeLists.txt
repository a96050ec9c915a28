qsm_library(api qsm_config qsm_ha qsm_sa qsm_sm PkgConfig::jansson PkgConfig::libuv)
