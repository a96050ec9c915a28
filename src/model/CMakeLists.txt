qsm_library(model qsm_mad)
