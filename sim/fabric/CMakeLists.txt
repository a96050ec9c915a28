qsm_library(fabric qsm_base PkgConfig::libibmad PkgConfig::libxxhash)
target_include_directories(qsm_fabric PUBLIC ${PROJECT_SOURCE_DIR}/sim)
