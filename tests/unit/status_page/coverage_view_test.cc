#include "parent-svc/status_page/coverage_view.h"

#include <gtest/gtest.h>

#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::status_page {
namespace {

TEST(CoverageView, ItAddsUpTheChartsAndSaysWhenTheTimeRanOut) {
  MemoryDisk disk;
  Rig rig(disk);
  const Rows early{.metrics = 3, .count = 100};
  const Rows late{.metrics = 3, .after = early.last() + std::chrono::seconds(59), .count = 100};
  rig.Add(early);
  rig.Add(late);
  const TimeRange range{kStart, late.last()};

  const auto all = SumUpCoverage(rig.store(), {}, kChild, range, late.last()).value();
  EXPECT_FALSE(all.is_partial());
  EXPECT_EQ(all.charts(), 3);
  EXPECT_EQ(all.samples(), 1200);
  ASSERT_EQ(all.groups_size(), 1);
  EXPECT_EQ(all.groups(0).charts(), 3);
  EXPECT_DOUBLE_EQ(all.groups(0).seconds(), 59.999);

  EXPECT_TRUE(SumUpCoverage(rig.store(), {}, kChild, range, late.last(), Millis(0))->is_partial());
}

}  // namespace
}  // namespace gapless::status_page
