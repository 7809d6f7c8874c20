gapless_library(http_server gapless_http)
target_link_libraries(gapless_http_server PRIVATE PkgConfig::httplib OpenSSL::SSL)
