qsm_library(world qsm_raft ${CMAKE_DL_LIBS})
target_include_directories(qsm_world PUBLIC ${PROJECT_SOURCE_DIR}/sim)
