qsm_unit_tests(qsm_cluster)
if(BUILD_SHARED_LIBS)
    set_tests_properties(cluster_planted_bugs PROPERTIES DISABLED ON) # The linker only wraps what it links itself.
else()
    target_link_options(test_cluster_planted_bugs PRIVATE
                        -Wl,--wrap=fence_move,--wrap=post_commit,--wrap=lids_assign,--wrap=pkey_block_encode)
endif()
