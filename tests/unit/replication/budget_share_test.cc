#include "common/replication/receive/budget_share.h"

#include <gmock/gmock.h>

#include <array>

namespace gapless::replication {
namespace {

using Estimates = std::array<std::optional<double>, 3>;

// Three children share 300 bytes a second.
Estimates Foreseen(Estimates left, std::array<double, 3> used) {
  std::array<BudgetShare, 3> shares;
  for (size_t i = 0; i < shares.size(); ++i) shares[i] = {&left[i], 100 * used[i], used[i]};
  ForeseeFreedShares(300, shares);
  return left;
}

TEST(BudgetShareTest, EachChildThatFinishesSpeedsUpTheOthers) {
  EXPECT_EQ(Foreseen({60, 15, 30}, {1, 1, 1}), (Estimates{35, 15, 25}));
  EXPECT_EQ(Foreseen({30, 30, 30}, {1, 1, 1}), (Estimates{30, 30, 30}));
}

TEST(BudgetShareTest, AChildOnASlowLinkKeepsItsPaceAndItsShareUntilItEnds) {
  EXPECT_EQ(Foreseen({60, 15, 100}, {1, 1, 0.25}), (Estimates{45, 15, 100}));
  EXPECT_EQ(Foreseen({60, 15, 25}, {1, 1, 0.25}), (Estimates{35, 15, 25}));
}

TEST(BudgetShareTest, AChildWithoutAPaceKeepsItsShare) {
  EXPECT_EQ(Foreseen({60, 15, std::nullopt}, {1, 1, 0}), (Estimates{45, 15, std::nullopt}));
}

TEST(BudgetShareTest, TheMeterTellsALimitedSenderFromASlowOne) {
  const auto used = [](size_t bytes, Millis apart) {
    AllowanceMeter meter;
    for (int i = 0; i < 100; ++i) meter.NoteBackfill(bytes, 1000, Instant() + i * apart);
    return meter.used();
  };
  EXPECT_NEAR(used(100, Millis(100)), 1, 0.01);
  EXPECT_NEAR(used(10'000, Millis(10'000)), 1, 0.01);
  EXPECT_NEAR(used(100, Millis(400)), 0.25, 0.01);
  EXPECT_EQ(AllowanceMeter().used(), 0);
}

}  // namespace
}  // namespace gapless::replication
