qsm_unit_tests(qsm_log qsm_peer qsm_world)
