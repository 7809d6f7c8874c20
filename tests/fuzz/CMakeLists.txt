file(GLOB targets CONFIGURE_DEPENDS *_target.cc *_targets.cc)
add_library(gapless_fuzz_targets STATIC ${targets})
target_link_libraries(gapless_fuzz_targets PUBLIC gapless_cluster gapless_child gapless_parent
                      gapless_ctl_text gapless_share_rig gapless_test_promql Snappy::snappy)

add_executable(fuzz_test replay_test.cc)
target_link_libraries(fuzz_test PRIVATE gapless_fuzz_targets GTest::gtest_main)
add_test(NAME fuzz COMMAND fuzz_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

if(GAPLESS_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzzer fuzzer_main.cc)
  target_link_libraries(fuzzer PRIVATE gapless_fuzz_targets -fsanitize=fuzzer)
endif()
