qsm_library(transport qsm_base qsm_mad qsm_proto)
