gapless_test(store gapless_test_store)

add_subdirectory(threads)
