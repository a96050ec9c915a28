# It is loaded into programs that were built without the sanitizers, and it defines what _FORTIFY_SOURCE would inline.
add_library(qsm-umad MODULE calls.c posting.c request.c)
set_target_properties(qsm-umad PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib C_VISIBILITY_PRESET hidden)
target_include_directories(qsm-umad PRIVATE ${PROJECT_SOURCE_DIR}/sim)
target_compile_options(qsm-umad PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS)
target_link_options(qsm-umad PRIVATE -fno-sanitize=all)
target_link_libraries(qsm-umad PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
