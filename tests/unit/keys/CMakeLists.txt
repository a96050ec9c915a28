qsm_unit_tests(qsm_sm qsm_config qsm_fabric)
