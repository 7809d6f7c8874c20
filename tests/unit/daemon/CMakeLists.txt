gapless_test(daemon gapless_child gapless_cluster)
set_tests_properties(daemon PROPERTIES LABELS threads)
