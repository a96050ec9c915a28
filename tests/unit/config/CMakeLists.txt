qsm_unit_tests(qsm_config)

# tests/fuzz/files/run links it. It is compiled here so that it is linted, and keeps up with the readers.
add_library(fuzz_readers OBJECT ${PROJECT_SOURCE_DIR}/tests/fuzz/files/readers.c)
target_link_libraries(fuzz_readers PRIVATE qsm_config)
