qsm_unit_tests(qsm_cluster)
target_link_options(test_cluster_formats PRIVATE -Wl,--wrap=role_receive_heartbeat,--wrap=db_entry_encode)
target_link_options(test_cluster_planted_bugs PRIVATE
                    -Wl,--wrap=fence_move,--wrap=post_commit,--wrap=lids_assign,--wrap=pkey_block_encode
                        -Wl,--wrap=port_info_encode,--wrap=db_pkey_homes_get,--wrap=mad_send_sa_response
                        -Wl,--wrap=strangers_describe,--wrap=m_key_for_smp,--wrap=sa_key_counts_from
                        -Wl,--wrap=sa_key_unlocks_m_keys
                        -Wl,--wrap=sm_info_encode,--wrap=mlids_choose,--wrap=accounts_room,--wrap=ledger_remove_member)
target_link_options(test_cluster_replicas PRIVATE -Wl,--wrap=db_machine_apply,--wrap=soundness_run)
if(BUILD_SHARED_LIBS) # The linker only wraps what it links itself.
    set_tests_properties(cluster_formats cluster_planted_bugs cluster_replicas PROPERTIES DISABLED ON)
endif()
set_tests_properties(cluster_random PROPERTIES LABELS stories) # Nine times slower with the sanitizers.
set_tests_properties(cluster_old_seeds PROPERTIES COST 1)      # Long, so it starts first.
