# What "cmake --install" puts beside the programs. Nothing goes into /etc, and nothing is enabled.
set(CMAKE_INSTALL_DOCDIR share/doc/quorumsm CACHE PATH "The manual and the examples")
include(GNUInstallDirs)
set(deploy ${PROJECT_SOURCE_DIR}/deploy)
set(made ${PROJECT_BINARY_DIR}/deploy)

install(SCRIPT cmake/Units.cmake)
install(CODE "qsm_write_units([[${deploy}/systemd/qsmd.service.in]] [[${made}]] [[${CMAKE_INSTALL_BINDIR}]])")
install(FILES ${made}/qsmd.service ${made}/qsmd@.service ${deploy}/systemd/qsmd-handover.service
        DESTINATION lib/systemd/system)
install(FILES ${deploy}/systemd/60-quorumsm.rules DESTINATION lib/udev/rules.d)
install(FILES ${deploy}/systemd/quorumsm.sysusers DESTINATION lib/sysusers.d RENAME quorumsm.conf)
install(FILES ${deploy}/qsmctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME qsmctl)
install(DIRECTORY ${deploy}/example ${deploy}/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/quorumsm)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})

foreach(program qsmd qsmctl)
    add_custom_command(OUTPUT ${made}/${program}.8.gz VERBATIM
                       COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${program}> -DVERSION=${PROJECT_VERSION}
                               -DTEMPLATE=${deploy}/man/${program}.8.in -DPAGE=${made}/${program}.8
                               -P ${PROJECT_SOURCE_DIR}/cmake/ManualPage.cmake
                       DEPENDS ${program} ${deploy}/man/${program}.8.in cmake/ManualPage.cmake)
    install(FILES ${made}/${program}.8.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
endforeach()
add_custom_target(manuals ALL DEPENDS ${made}/qsmd.8.gz ${made}/qsmctl.8.gz)
