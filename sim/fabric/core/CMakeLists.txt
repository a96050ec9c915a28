qsm_library(fabric_core)
target_include_directories(qsm_fabric_core PUBLIC ${PROJECT_SOURCE_DIR}/sim)
