gapless_test(simulation gapless_cluster)
# The longest suite starts first, or it would end alone while the other processors idle.
set_tests_properties(simulation PROPERTIES COST 1000)
