qsm_library(world qsm_raft ${CMAKE_DL_LIBS})
target_include_directories(qsm_world PUBLIC ${PROJECT_SOURCE_DIR}/sim)
# As a shared library it must be loaded before the C library, whose calls on files it stands in front of.
target_link_options(qsm_world INTERFACE LINKER:--no-as-needed)
