qsm_unit_tests(qsm_raft qsm_peer qsm_world)
set_tests_properties(raft_storage PROPERTIES COST 1) # Long, so it starts first.
