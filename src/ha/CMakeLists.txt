qsm_library(ha qsm_db qsm_raft qsm_transport)
