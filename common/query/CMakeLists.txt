find_package(Boost 1.81 CONFIG REQUIRED)

gapless_library(query gapless_store FastFloat::fast_float)
target_link_libraries(gapless_query PRIVATE gapless_http gapless_process gapless_prometheus_protos
                      Snappy::snappy Boost::headers)
