find_package(simdjson CONFIG REQUIRED)

gapless_library(child_import gapless_child_inputs)
target_link_libraries(gapless_child_import PRIVATE simdjson::simdjson)
