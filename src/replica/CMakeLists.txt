qsm_library(replica qsm_db qsm_raft)
