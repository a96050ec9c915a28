# Run by "cmake --install", since only then is the prefix known. Both units come from one template.
function(qsm_write_units template folder BIN)
    cmake_path(ABSOLUTE_PATH BIN BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
    set(AT @)

    set(CONFIG qsmd)
    set(FOLDER quorumsm)
    configure_file("${template}" "${folder}/qsmd.service" @ONLY)

    set(DESCRIPTION_END " for %i")
    set(CONFIG %i)
    set(FOLDER quorumsm-%i)
    configure_file("${template}" "${folder}/qsmd@.service" @ONLY)
endfunction()
