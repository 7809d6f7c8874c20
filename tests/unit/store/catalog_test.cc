#include <gtest/gtest.h>

#include <array>
#include <set>

#include "common/store/part_cursor.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

using namespace std::chrono_literals;

constexpr int kCharts = 6000;

// The cache has room for about a hundred parts, and the store's charts ended an hour ago.
class EndedCharts : public testing::Test {
 protected:
  EndedCharts() {
    rig_.cache.bytes = 100'000;
    rig_.wall_clock = kStart + 1h;
    rig_.Reopen();
    rig_.Tick();
    Add({.metrics = kCharts});
    Rest();
  }

  void Add(const Rows& rows) {
    rig_.Add(rows);
    rows.AddTo(written_);
  }

  void Rest() {
    for (int i = 0; i < 10; ++i) rig_.Tick();
  }

  size_t CountLoaded() { return rig_.store().Read()->Find(kChild)->catalog().loaded().size(); }

  // The charts that a walk meets, which must include those that match.
  std::set<std::string> Meet(std::string_view selector) {
    const std::array selectors{Selector::Parse(selector).value()};
    std::set<std::string> met;
    EXPECT_OK(
        ForEachPart(rig_.store(), {.child = kChild, .selectors = selectors},
                    [&](const Part& part) { met.emplace(part.chart().labels.Get(kNameLabel)); }));
    return met;
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
  Samples written_;
};

TEST_F(EndedCharts, LeaveMemoryAndStayReadable) {
  EXPECT_LT(CountLoaded(), 200);
  EXPECT_EQ(rig_.store().stats().series, 2 * kCharts);
  EXPECT_TRUE(rig_.Read() == written_);
  EXPECT_LT(CountLoaded(), 200);
}

TEST_F(EndedCharts, TheCacheShrinksSoonAfterABurstOfReads) {
  rig_.Read();
  const size_t after_burst = CountLoaded();
  Rest();
  EXPECT_GT(after_burst, 60);
  EXPECT_LT(CountLoaded(), after_burst / 5);
}

TEST_F(EndedCharts, AreNotReadByAStart) {
  rig_.Finish();
  rig_.Reopen();
  EXPECT_LT(CountLoaded(), 200);
  EXPECT_EQ(rig_.store().stats().unloaded_parts, 0);
  EXPECT_EQ(rig_.store().stats().charts, kCharts);
}

TEST_F(EndedCharts, TakeMoreSamplesUnderTheSameNames) {
  EXPECT_EQ(rig_.Write(Rows{.metrics = kCharts}.Batch())->duplicates, 2 * kCharts);
  Add({.metrics = kCharts, .dimensions = 3, .after = kStart + 1min});
  EXPECT_EQ(rig_.store().stats().charts, kCharts);
  EXPECT_EQ(rig_.store().stats().series, 3 * kCharts);
  EXPECT_TRUE(rig_.Read() == written_);
}

TEST_F(EndedCharts, ASeriesOfAWideChartIsFoundAmongItsUnloadedParts) {
  Add({.prefix = "wide", .metrics = 1, .dimensions = 20'000});
  Rest();
  ASSERT_LT(CountLoaded(), 200);
  EXPECT_EQ(
      rig_.Write(ToBatch({{{"wide0", 77, kStart + 1s}, written_.at({"wide0", 77, kStart + 1s})}}))
          ->duplicates,
      1);
  EXPECT_EQ(rig_.store().stats().series, 2 * kCharts + 20'000);
}

TEST_F(EndedCharts, ActiveOnesStayLoadedUntilTheyEnd) {
  Add({.prefix = "live", .metrics = 1000, .after = rig_.wall_clock});
  Rest();
  EXPECT_GE(CountLoaded(), 1000);
  for (int i = 0; i < 20; ++i) rig_.Tick(1min);
  EXPECT_LT(CountLoaded(), 200);
}

TEST_F(EndedCharts, TheLabelIndexSparesAWalkTheOthers) {
  using Names = std::set<std::string>;
  EXPECT_EQ(Meet("m4321"), Names{"m4321"});
  EXPECT_EQ(Meet(R"(m17{dimension="1"})"), Names{"m17"});
  EXPECT_EQ(Meet(R"({__name__=~"m12|m5999"})"), (Names{"m12", "m5999"}));
  EXPECT_EQ(Meet(R"({dimension="7"})"), Names{});
  EXPECT_EQ(Meet(R"({dimension="0"})").size(), kCharts);
  EXPECT_EQ(Meet(R"({dimension!="7"})").size(), kCharts);
}

TEST_F(EndedCharts, ANewLabelIsFoundBeforeAndAfterItIsIndexed) {
  Add({.metrics = 2, .dimensions = 8, .after = kStart + 1min});
  EXPECT_TRUE(Meet(R"({dimension="7"})").contains("m1"));
  Add({.prefix = "other", .metrics = kCharts});
  Rest();
  EXPECT_EQ(Meet(R"({dimension="7"})"), (std::set<std::string>{"m0", "m1"}));
  EXPECT_EQ(Meet(R"({dimension="0"})").size(), 2 * kCharts);
}

TEST(Catalog, ExpiredChartsLeaveEveryIndex) {
  MemoryDisk disk;
  Rig rig(disk, {.retention = 2h});
  rig.cache.bytes = 100'000;
  rig.wall_clock = kStart + 1h;
  rig.Reopen();
  rig.Tick();
  rig.Add({.metrics = kCharts});
  for (int i = 0; i < 10; ++i) rig.Tick();
  ASSERT_GT(disk.table(tables::Table::kState).size(), 5 * kCharts);
  for (int i = 0; i < 30; ++i) rig.Tick(5min);
  rig.Finish();
  EXPECT_EQ(rig.store().stats().series, 0);
  EXPECT_LT(disk.table(tables::Table::kState).size(), 10);
}

TEST(Catalog, AReplayLoadsASealedPartOnceForAllOfItsRows) {
  constexpr int kParts = 2000;
  MemoryDisk disk;
  Rig rig(disk);
  for (int row = 0; row < 20; ++row) rig.Add({.metrics = kParts, .after = kStart + row * 1s});
  rig.With(kChild, [](ChildStore& child) { EXPECT_FALSE(child.Seal(30 * kParts).value()); });
  const Samples written = rig.Read();
  rig.cache = {.bytes = 100'000, .keeps_alive = false};
  rig.Reopen();
  EXPECT_LE(rig.store().stats().unloaded_parts, 2 * kParts);
  EXPECT_TRUE(rig.Read() == written);
}

TEST(Blocks, HourlySamplesFillThem) {
  MemoryDisk disk;
  Rig rig(disk);
  Samples written;
  for (int hour = 0; hour < 1000; ++hour) {
    const Rows row{.metrics = 1, .after = kStart + hour * 1h, .interval = 1h};
    rig.Add(row);
    row.AddTo(written);
    rig.Seal();
  }
  EXPECT_LE(disk.table(tables::Table::kBlocks).size(), 4);
  EXPECT_TRUE(rig.Read() == written);
}

TEST(Blocks, ShuffledWritesGiveTheSameSamplesAndFindTheirRepeats) {
  MemoryDisk disk;
  Rig rig(disk);
  Samples written;
  Rows{.count = 20'000}.AddTo(written);
  std::vector<std::pair<Place, uint64_t>> shuffled(written.begin(), written.end());
  shuffled.insert(shuffled.end(), written.begin(), std::next(written.begin(), 5000));
  std::ranges::shuffle(shuffled, std::mt19937_64(1));
  size_t duplicates = 0;
  for (auto next = shuffled.begin(); next != shuffled.end(); next += 500) {
    duplicates += rig.Write(ToBatch({next, next + 500}))->duplicates;
    if (next - shuffled.begin() == 40'000) rig.Seal();
  }
  EXPECT_EQ(duplicates, 5000);
  rig.Reopen();
  EXPECT_TRUE(rig.Read() == written);
}

}  // namespace
}  // namespace gapless::store
