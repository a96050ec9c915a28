qsm_library(fabric_hardware qsm_base qsm_fabric_core PkgConfig::libibmad)
