find_package(Boost 1.81 CONFIG REQUIRED)

gapless_library(http_server gapless_http)
target_link_libraries(gapless_http_server PRIVATE Boost::headers OpenSSL::SSL)
target_compile_definitions(gapless_http_server PRIVATE
  # ThreadSanitizer does not understand fences, and GCC warns of each. The server needs none, since
  # a connection changes threads only through Asio's queues, which have a mutex.
  BOOST_ASIO_DISABLE_FENCED_BLOCK
  # Beast 1.81 wrongly asserts when the end of an empty chunked body arrives in pieces.
  BOOST_DISABLE_ASSERTS)
