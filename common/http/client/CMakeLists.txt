find_package(CURL MODULE REQUIRED)

gapless_library(http_client gapless_http gapless_flags)
target_link_libraries(gapless_http_client PRIVATE CURL::libcurl)
