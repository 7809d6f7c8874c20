find_package(Boost 1.81 CONFIG REQUIRED)

# The text of samples and of CSV needs no store, so gaplessctl links it alone.
set(text_sources coverage_csv.cc csv.cc sample_text.cc)
add_library(gapless_query_text STATIC ${text_sources})
target_link_libraries(gapless_query_text PUBLIC gapless_model)

gapless_library(query gapless_query_text gapless_store FastFloat::fast_float)
get_target_property(sources gapless_query SOURCES)
list(TRANSFORM text_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${text_sources})
set_target_properties(gapless_query PROPERTIES SOURCES "${sources}")
target_link_libraries(gapless_query PRIVATE gapless_http gapless_process gapless_prometheus_protos
                      Snappy::snappy Boost::headers)
