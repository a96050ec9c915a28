qsm_library(kernel qsm_umad)
add_executable(qsm-bridge main.c)
target_link_libraries(qsm-bridge PRIVATE qsm_kernel)

# Not among the default targets, since it fetches a kernel. kbuild decides what is out of date.
add_custom_target(hca_module
                  COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-kernel
                  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/module/build-module ${CMAKE_CURRENT_BINARY_DIR}/module
                          $<$<BOOL:${QSM_WERROR}>:-Werror>)

add_subdirectory(probe)
add_custom_target(kernel_bed)
add_dependencies(kernel_bed hca_module qsm-bridge ping-host watch-host qsmd qsmctl)
