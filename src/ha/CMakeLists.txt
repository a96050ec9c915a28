qsm_library(ha qsm_replica qsm_transport)
