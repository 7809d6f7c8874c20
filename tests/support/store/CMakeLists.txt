gapless_library(test_store gapless_maintenance GTest::gtest)
