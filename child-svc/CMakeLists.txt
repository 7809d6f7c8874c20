foreach(folder clock collection discovery health host import input netdata otlp relabel
               remote_write scrape scrape_config)
  add_subdirectory(${folder})
endforeach()
gapless_library(child gapless_server gapless_child_clock gapless_child_collection
                gapless_child_health gapless_child_import gapless_child_netdata gapless_child_otlp
                gapless_child_netdata gapless_child_remote_write)
add_executable(gapless-child main.cc)
target_link_libraries(gapless-child PRIVATE gapless_child)
