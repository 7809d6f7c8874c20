find_package(simdjson CONFIG REQUIRED)

gapless_library(child_otlp gapless_child_inputs)
target_link_libraries(gapless_child_otlp PRIVATE gapless_otlp_protos simdjson::simdjson)
