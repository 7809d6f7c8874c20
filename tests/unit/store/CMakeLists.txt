gapless_test(store gapless_test_store gapless_record_protos)

add_subdirectory(threads)
