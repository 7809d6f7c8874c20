find_package(LibLZMA REQUIRED)
gapless_library(test_support gapless_model LibLZMA::LibLZMA)
target_compile_definitions(gapless_test_support
                           PRIVATE GAPLESS_TRACE="${PROJECT_SOURCE_DIR}/tests/data/host-1s.csv.xz")

add_subdirectory(cluster)
add_subdirectory(promql)
add_subdirectory(sharing)
add_subdirectory(store)
add_subdirectory(spoil_block)
