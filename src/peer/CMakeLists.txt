qsm_library(peer qsm_base qsm_model qsm_proto PkgConfig::libuv PkgConfig::gnutls)
