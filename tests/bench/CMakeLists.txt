# Nothing here is part of the default build.
set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL TRUE)
find_package(benchmark CONFIG REQUIRED)

add_subdirectory(tool)

add_custom_target(benchmarks)
foreach(name codec_bench parser_bench planner_bench store_bench)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE gapless_bench_tool benchmark::benchmark_main)
  add_dependencies(benchmarks ${name})
endforeach()
target_link_libraries(parser_bench PRIVATE gapless_child_import gapless_child_remote_write
                      gapless_child_scrape)
target_link_libraries(store_bench PRIVATE gapless_rocks)

add_executable(fleet_month fleet_month.cc)
target_link_libraries(fleet_month PRIVATE gapless_rocks gapless_store)
add_dependencies(benchmarks fleet_month)

add_executable(seal_speed seal_speed.cc)
target_link_libraries(seal_speed PRIVATE gapless_rocks gapless_scrub)
add_dependencies(benchmarks seal_speed)
