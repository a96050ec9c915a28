qsm_library(http qsm_api PkgConfig::libmicrohttpd)

# The page goes into the program as a list of bytes.
file(READ page.html page HEX)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT page.inc CONTENT "${page}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
target_include_directories(qsm_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
