pkg_check_modules(libcares REQUIRED IMPORTED_TARGET libcares)

gapless_library(child_discovery gapless_child_scrape_config)
target_link_libraries(gapless_child_discovery PRIVATE PkgConfig::libcares)
# Debian 12's c-ares has only the calls that later ones deprecate.
target_compile_definitions(gapless_child_discovery PRIVATE CARES_NO_DEPRECATED)
