gapless_library(test_promql gapless_promql PkgConfig::libre2)
# Optimising it takes far longer than running it.
target_compile_options(gapless_test_promql PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(promql-script main.cc)
target_link_libraries(promql-script PRIVATE gapless_test_promql)
