#include <gmock/gmock.h>

#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

using std::chrono::days;
using std::chrono::hours;
using testing::Contains;
using testing::HasSubstr;

class LimitsTest : public testing::Test {
 protected:
  // Eighty days, up to the rigs' first moment.
  LimitsTest() {
    const Rows rows{.after = kStart - days(80), .count = 80 * 24, .interval = hours(1)};
    rows.AddTo(written_);
    Start({.retention = days(90)});
    rig_->Add(rows);
    rig_->Seal();
  }

  void Start(maintenance::HousekeepingOptions options) {
    const Time wall_clock = rig_ ? rig_->wall_clock : kStart;
    if (rig_) rig_->Finish();
    rig_.reset();
    rig_.emplace(disk_, std::move(options)).wall_clock = wall_clock;
    rig_->Tick(Millis(0));
  }

  void Run(hours duration) {
    for (hours done{0}; done < duration; ++done) rig_->Tick(hours(1));
  }

  std::optional<maintenance::PendingRemoval> pending() {
    return rig_->housekeeper().stats().pending_removal;
  }

  MemoryDisk disk_;
  std::optional<Rig> rig_;
  Samples written_;
};

TEST_F(LimitsTest, ALoweredRetentionTakesEffectAfterThreeDaysOfRunningTime) {
  Start({.retention = days(10)});
  Run(hours(40));
  Start({.names_retention = false});
  Run(hours(31));
  EXPECT_EQ(rig_->Read().size(), written_.size());
  EXPECT_EQ(pending()->due_in, hours(1));

  Run(hours(3));
  EXPECT_THAT(rig_->warnings, Contains(HasSubstr("now takes effect")));
  EXPECT_FALSE(pending());
  // The newest sample is 74 hours old by now.
  EXPECT_NEAR(rig_->Read().size(), 4 * (10 * 24 - 74), 4 * 2);
}

TEST_F(LimitsTest, LoweringItFurtherStartsTheWaitAfresh) {
  Start({.retention = days(10)});
  Run(hours(71));
  Start({.retention = hours(10)});
  EXPECT_EQ(pending()->due_in, maintenance::kLimitDelay);
}

TEST_F(LimitsTest, ACapThatIsLoweredWithTheRetentionEvictsNothingThatBothKeep) {
  constexpr uint64_t kRoom = 40'000;
  const uint64_t cap = maintenance::CapMarks::kMinHeadroomBytes + kRoom;
  ASSERT_GT(disk_.UsedBytes(), kRoom);
  Start({.retention = days(10), .max_disk_bytes = cap});
  ASSERT_TRUE(rig_->housekeeper()
                  .Purge([&] {
                    rig_->housekeeper().MakeRoom();  // As the evicting thread may at any time.
                    return false;
                  })
                  .ok());
  EXPECT_EQ(rig_->housekeeper().stats().evicted_samples, 0);
  EXPECT_NEAR(rig_->Read().size(), 4 * 10 * 24, 4 * 2);
  EXPECT_EQ(rig_->housekeeper().limits().in_force.max_disk_bytes, cap);
}

TEST_F(LimitsTest, TheFormerRetentionGoesOnWhileALowerOneWaits) {
  Start({.retention = days(81)});
  ASSERT_TRUE(rig_->housekeeper().Purge([] { return false; }).ok());
  Start({.retention = days(10)});
  Run(hours(48));
  EXPECT_NEAR(rig_->Read().size(), 4 * 79 * 24, 4 * 2);
}

TEST_F(LimitsTest, AStoreThatRemembersNothingWaitsOnlyIfItsFirstStartWouldRemoveSamples) {
  for (const auto& [retention, waits] : {std::pair(days(90), false), {days(14), true}}) {
    rig_.reset();
    disk_.limits = "damaged";
    Start({.retention = retention, .names_retention = false});
    Run(hours(2));
    EXPECT_EQ(pending().has_value(), waits);
    EXPECT_EQ(rig_->Read().size(), written_.size());
  }
}

}  // namespace

}  // namespace gapless::store
