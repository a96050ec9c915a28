qsm_library(sa qsm_base qsm_config qsm_db qsm_mad qsm_model qsm_transport)
