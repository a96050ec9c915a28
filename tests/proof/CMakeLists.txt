add_test(NAME proof_one_writer COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check holds)
add_test(NAME proof_fails_without_the_fence COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check fails -DNO_FENCE)
set_tests_properties(proof_one_writer proof_fails_without_the_fence PROPERTIES LABELS proof TIMEOUT 300)
