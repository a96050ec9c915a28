# Part of the tests, and also a project of its own, so that the sandbox needs none of the tests' packages.
if(NOT PROJECT_NAME)
    cmake_minimum_required(VERSION 3.25)
    project(Yardstick LANGUAGES C)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
    add_compile_definitions(_GNU_SOURCE)
    find_package(PkgConfig REQUIRED)
    foreach(module glib-2.0 libibumad libibmad)
        pkg_check_modules(${module} REQUIRED IMPORTED_TARGET ${module})
    endforeach()
endif()

# These run under ibsim's library, which trips the sanitizers.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
    get_directory_property(options ${property})
    list(FILTER options EXCLUDE REGEX "sanitize")
    set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(fabprobe src/check.c src/client.c src/discover.c src/listing.c src/main.c src/wire.c)
target_link_libraries(fabprobe PRIVATE PkgConfig::glib-2.0 PkgConfig::libibmad PkgConfig::libibumad)

add_library(smptally MODULE src/tally.c)
target_link_libraries(smptally PRIVATE PkgConfig::libibumad ${CMAKE_DL_LIBS})
