qsm_unit_tests(qsm_api)
