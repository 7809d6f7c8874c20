add_subdirectory(discovery)
add_subdirectory(forward)
add_subdirectory(sites)
add_subdirectory(status_page)
gapless_library(parent gapless_server gapless_discovery gapless_forward gapless_sites gapless_status_page
                PkgConfig::libre2)
add_executable(gapless-parent main.cc)
target_link_libraries(gapless-parent PRIVATE gapless_parent)
