qsm_library(model)
