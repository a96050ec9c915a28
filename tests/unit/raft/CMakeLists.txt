qsm_unit_tests(qsm_raft qsm_peer qsm_world)
