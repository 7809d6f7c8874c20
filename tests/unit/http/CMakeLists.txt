find_package(ZLIB REQUIRED)

gapless_test(http gapless_http_client gapless_http_server ZLIB::ZLIB)
set_tests_properties(http PROPERTIES LABELS threads)
