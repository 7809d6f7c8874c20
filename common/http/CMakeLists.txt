find_package(ZLIB REQUIRED)

gapless_library(http gapless_base absl::cord)
target_link_libraries(gapless_http PRIVATE ZLIB::ZLIB OpenSSL::SSL Snappy::snappy)

add_subdirectory(client)
add_subdirectory(server)
