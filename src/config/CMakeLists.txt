qsm_library(config qsm_base qsm_model)
