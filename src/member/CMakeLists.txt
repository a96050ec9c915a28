qsm_library(member qsm_api qsm_sa qsm_sm)
