qsm_library(command qsm_base qsm_proto PkgConfig::jansson)
