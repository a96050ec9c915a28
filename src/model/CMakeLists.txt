qsm_library(model qsm_base qsm_mad qsm_proto)
