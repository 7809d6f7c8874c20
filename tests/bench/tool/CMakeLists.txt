# Only these include gRPC and the protocol, so a change there rebuilds nothing else.
set_source_files_properties(fleet.cc recording.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
gapless_library(bench_tool gapless_test_support gapless_child_inputs gapless_test_store
                gapless_replication gapless_services Snappy::snappy)
add_executable(bench-tool main.cc)
target_link_libraries(bench-tool PRIVATE gapless_bench_tool CLI11::CLI11)
