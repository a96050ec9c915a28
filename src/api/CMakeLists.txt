qsm_library(api qsm_command qsm_config qsm_ha qsm_sa qsm_sm PkgConfig::libuv)
file(GLOB parts CONFIGURE_DEPENDS */*.c)
target_sources(qsm_api PRIVATE ${parts})
