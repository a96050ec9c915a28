qsm_library(ha qsm_db qsm_log qsm_transport)
