gapless_test(promql gapless_test_promql)
set_tests_properties(promql PROPERTIES LABELS threads)
