qsm_library(model qsm_mad qsm_proto)
