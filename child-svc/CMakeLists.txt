add_subdirectory(clock)
add_subdirectory(collection)
add_subdirectory(input)
add_subdirectory(remote_write)
add_subdirectory(scrape)
gapless_library(child gapless_server gapless_child_clock gapless_child_collection
                gapless_child_remote_write)
add_executable(gapless-child main.cc)
target_link_libraries(gapless-child PRIVATE gapless_child)
