gapless_test(process gapless_process)
set_tests_properties(process PROPERTIES LABELS threads)
