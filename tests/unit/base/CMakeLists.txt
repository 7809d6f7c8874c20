gapless_test(base gapless_base)
set_tests_properties(base PROPERTIES LABELS threads)
