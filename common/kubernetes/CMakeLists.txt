find_package(simdjson CONFIG REQUIRED)

gapless_library(kubernetes gapless_http_client)
target_link_libraries(gapless_kubernetes PRIVATE simdjson::simdjson PkgConfig::libre2)
