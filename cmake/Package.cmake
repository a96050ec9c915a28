# libraft linked in, and the Debian package. deploy/build-deb uses both.
include(${CMAKE_CURRENT_LIST_DIR}/RaftCheck.cmake)

option(QSM_STATIC_RAFT "Link libraft in, as the packages do" ON)
option(QSM_DEB "Configure CPack for a Debian package" OFF)

if(QSM_STATIC_RAFT OR QSM_DEB)
    find_library(RAFT_ARCHIVE libraft.a HINTS ${raft_LIBDIR} REQUIRED)
    pkg_check_modules(liblz4 REQUIRED IMPORTED_TARGET liblz4)
    set_target_properties(PkgConfig::raft PROPERTIES
                          INTERFACE_LINK_LIBRARIES "${RAFT_ARCHIVE};PkgConfig::liblz4;PkgConfig::libuv"
                          INTERFACE_LINK_OPTIONS LINKER:--wrap=io_destroy) # See src/raft/segment_log.c.
    qsm_check_raft(${RAFT_ARCHIVE})
else()
    qsm_check_raft(${pkgcfg_lib_raft_raft})
endif()
if(NOT QSM_DEB)
    install(FILES LICENSE CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
    return()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME quorumsm)
set(CPACK_PACKAGE_CONTACT "The QuorumSM authors <maintainers@quorumsm.example>" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "InfiniBand subnet manager that runs as a cluster")
set(CPACK_PACKAGE_DESCRIPTION "QuorumSM runs on one, three or five hosts that hold the same database, so a
change of master keeps every LID, route and multicast group. It reads the
files of OpenSM. Installing it starts nothing.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_PREDEPENDS "systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "rdma-core, procps")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS infiniband-diags)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${made}/preinst ${deploy}/debian/postinst ${deploy}/debian/prerm
                                       ${deploy}/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

file(STRINGS ${deploy}/systemd/quorumsm.sysusers SYSUSERS)
configure_file(${deploy}/debian/preinst.in ${made}/preinst @ONLY)
file(READ LICENSE LICENSE)
configure_file(${deploy}/debian/copyright.in ${made}/copyright @ONLY)
string(TIMESTAMP DATE "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(${deploy}/debian/changelog.in ${made}/changelog @ONLY)
execute_process(COMMAND gzip -9nf ${made}/changelog COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${made}/copyright ${made}/changelog.gz CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${deploy}/debian/lintian-overrides DESTINATION share/lintian/overrides RENAME quorumsm)
include(CPack)
