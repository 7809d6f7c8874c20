gapless_test(server gapless_child gapless_cluster)
set_tests_properties(server PROPERTIES LABELS threads)
