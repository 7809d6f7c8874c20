pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

gapless_library(http_server gapless_http)
target_link_libraries(gapless_http_server PRIVATE PkgConfig::httplib OpenSSL::SSL)
