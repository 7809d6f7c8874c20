pkg_check_modules(libyaml REQUIRED IMPORTED_TARGET yaml-0.1)
find_package(simdjson CONFIG REQUIRED)

gapless_library(child_scrape_config gapless_child_relabel gapless_kubernetes)
target_link_libraries(gapless_child_scrape_config PRIVATE PkgConfig::libyaml simdjson::simdjson)
