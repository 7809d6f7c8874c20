#include <gtest/gtest.h>

#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

using namespace std::chrono_literals;

constexpr Millis kDay = 24h;

class Retention : public testing::Test {
 protected:
  void Start(Millis retention, uint64_t max_disk_bytes = 0) {
    rig_.emplace(disk_, maintenance::HousekeepingOptions{retention, max_disk_bytes});
    rig_->Tick(0s);
  }

  // Writes a row and ticks, `count` times.
  void Collect(int count, Millis interval, const std::string& prefix = "m") {
    for (int i = 0; i < count; ++i) {
      const Rows row{.prefix = prefix, .after = rig_->wall_clock, .interval = interval};
      rig_->Add(row);
      row.AddTo(written_);
      rig_->Tick(interval);
    }
  }

  Time Oldest() {
    Time oldest = kAllTime.before;
    for (const auto& [place, bits] : rig_->Read()) oldest = std::min(oldest, place.time);
    return oldest;
  }

  MemoryDisk disk_;
  std::optional<Rig> rig_;
  Samples written_;
};

TEST_F(Retention, ReachesEveryChildThoughEachTickMakesAllDueAgain) {
  constexpr int kChildren = 100;
  Start(8s);
  for (int i = 0; i < kChildren; ++i) rig_->Add({}, std::to_string(i));
  for (int i = 0; i < 20; ++i) rig_->Tick();
  for (int i = 0; i < kChildren; ++i) EXPECT_EQ(rig_->Read(std::to_string(i)).size(), 0) << i;
}

TEST_F(Retention, TheFirstTickSetsItsClock) {
  Start(0s);
  rig_->Reopen();
  EXPECT_EQ(rig_->store().Write()->store_state().retention_time, kStart);
}

TEST_F(Retention, WorksToTheSecondWhenShort) {
  Start(10s);
  Collect(30, 1s);
  EXPECT_GT(Oldest(), rig_->wall_clock - 12s);
  EXPECT_LE(Oldest(), rig_->wall_clock - 9s);
  EXPECT_EQ(rig_->ExpectHonest(written_, GapReason::kExpired),
            rig_->housekeeper().stats().expired_samples);
  rig_->Tick(12s);
  EXPECT_EQ(rig_->store().stats().series, 0);
}

TEST_F(Retention, RemovesWholeBucketsWhenLong) {
  Start(kDay);
  Collect(6 * 29, 10min);
  EXPECT_EQ(Oldest(), kStart + 4h + 10min);
  rig_->ExpectHonest(written_, GapReason::kExpired);
}

TEST_F(Retention, KeepsAnUndatedLossWholeUntilItsEndExpires) {
  Start(1h);
  Collect(10, 1min);
  const TimeRange undated{kAllTime.after, rig_->wall_clock + 1h};
  rig_->With(kChild,
             [&](ChildStore& child) { child.AddNamelessLoss(undated, GapReason::kDamaged); });
  const auto expect_recorded_as = [&](GapReason reason) {
    rig_->With(kChild, [&](ChildStore& child) {
      Millis length(0);
      for (const auto& [range, dropped] : child.state().dropped) {
        EXPECT_EQ(dropped.reason, reason);
        length += range.length();
      }
      EXPECT_EQ(length, undated.length());
    });
  };

  for (int i = 0; i < 90; ++i) rig_->Tick(1min);
  EXPECT_EQ(rig_->Read().size(), 0);
  expect_recorded_as(GapReason::kDamaged);
  for (int i = 0; i < 60; ++i) rig_->Tick(1min);
  expect_recorded_as(GapReason::kExpired);
}

TEST_F(Retention, SparesWhatAParentLacks) {
  Start(1h);
  Collect(30, 1min);
  rig_->With(kChild,
             [](ChildStore& child) { child.EditState().subscribers["hub"] = {kStart + 30min}; });
  Collect(270, 1min);
  rig_->Reopen();
  rig_->Tick();
  EXPECT_EQ(Oldest(), kStart + 31min);

  rig_->With(kChild, [&](ChildStore& child) {
    child.subscribers().NoteReport("hub", child.store_state().revision, rig_->wall_clock, 1);
  });
  rig_->Tick();
  EXPECT_EQ(Oldest(), kStart + 4h + 1min);
}

TEST_F(Retention, AClockThatStepsWipesNothing) {
  Start(14 * kDay);
  Collect(48, 1h);
  for (const Millis step : {Millis(-1h - 1s), 365 * kDay, -365 * kDay, 365 * kDay}) {
    rig_->wall_clock += step + 1ms;
    Collect(24, 1h);
    rig_->Reopen();
    Collect(24, 1h);
  }
  EXPECT_TRUE(Same(rig_->Read(), written_));
}

TEST_F(Retention, AClockThatBootsIn1970DelaysNothing) {
  Start(kDay);
  Collect(24, 1h);
  const Time before_boot = std::exchange(rig_->wall_clock, FromUnixMillis(1));
  rig_->Reopen();
  rig_->Tick();
  rig_->wall_clock = before_boot;
  rig_->Tick();
  EXPECT_EQ(rig_->store().Write()->store_state().retention_time, rig_->wall_clock);
}

TEST_F(Retention, CatchesUpAfterAMonthWithoutPowerDespiteRestarts) {
  Start(7 * kDay);
  Collect(24, 1h);
  rig_->wall_clock += 30 * kDay;
  for (int day = 0; day < 9; ++day) {
    rig_->Reopen();
    Collect(24, 1h);
  }
  // Each restart has hidden an hour, which is still in doubt.
  EXPECT_GE(Oldest(), rig_->wall_clock - 7 * kDay - 12h);
  EXPECT_LE(Oldest(), rig_->wall_clock - 7 * kDay + 1h);
}

TEST_F(Retention, ChurnLevelsOff) {
  Start(1h);
  std::vector<std::pair<size_t, uint64_t>> sizes;
  for (int hour = 10; hour < 50; ++hour) {
    for (int generation = 0; generation < 6; ++generation) {
      const std::string prefix = "m" + std::to_string(hour) + std::to_string(generation);
      rig_->With(kChild, [&](ChildStore& child) {
        // A parent may be told of a chart and never get a sample of it.
        const SeriesName name = Rows{.prefix = "empty" + prefix}.Batch().series.front();
        ASSERT_OK(child.FindOrAddSeries(name).status());
      });
      Collect(2, 5min, prefix);
    }
    sizes.emplace_back(rig_->store().stats().series, disk_.UsedBytes());
  }
  EXPECT_EQ(sizes.back().first, sizes[4].first);
  // The record of dropped spans has filled by then, and sealing is in the same phase.
  EXPECT_LT(sizes.back().second, sizes[19].second * 21 / 20);
}

TEST_F(Retention, ForetellsTheLossOfWhatAParentLacks) {
  Start(0s, maintenance::kMinDiskCap);
  Rows rows{.metrics = 10, .dimensions = 10, .count = 1000};
  rig_->Add(rows);
  rig_->Tick();
  EXPECT_EQ(rig_->housekeeper().stats().seconds_until_loss, std::nullopt);

  rig_->With(kChild, [](ChildStore& child) { child.EditState().subscribers["hub"] = {kStart}; });
  rig_->Tick();
  const double foretold = rig_->housekeeper().stats().seconds_until_loss.value();
  double seconds = 0;
  for (; rig_->housekeeper().stats().evicted_samples == 0; seconds += rows.count) {
    rows.after = rows.last();
    rig_->Add(rows);
  }
  EXPECT_NEAR(foretold, seconds * 0.8, seconds * 0.2);
}

}  // namespace
}  // namespace gapless::store
