qsm_library(api qsm_config qsm_ha PkgConfig::jansson PkgConfig::libuv)
