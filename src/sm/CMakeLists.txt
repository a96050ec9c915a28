qsm_library(sm qsm_db qsm_route qsm_transport)
