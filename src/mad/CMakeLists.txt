qsm_library(mad PkgConfig::libibumad PkgConfig::libibmad PkgConfig::libxxhash)
