file(GLOB schemas CONFIGURE_DEPENDS *.proto)
foreach(schema ${schemas})
    get_filename_component(name ${schema} NAME_WE)
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb-c)
    add_custom_command(OUTPUT ${stem}.c ${stem}.h DEPENDS ${schema}
                       COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}
                               --c_out=${CMAKE_CURRENT_BINARY_DIR} ${schema})
    list(APPEND generated ${stem}.c)
endforeach()

add_library(qsm_proto ${generated})
target_include_directories(qsm_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(qsm_proto PUBLIC PkgConfig::libprotobuf-c)
