#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "common/store/part_cursor.h"
#include "tests/support/parts.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

static_assert(std::is_same_v<decltype(std::declval<ReadView>().Find("")), const ChildStore*>);

class Reading : public testing::Test {
 protected:
  std::pair<PartImage, Snapshot> PinFirstPart() {
    ReadView view = rig_.store().Read().value();
    const ChildStore& child = *view.Find(kChild);
    PartImage image(child, *PartsOf(child).front(), kAllTime);
    return {std::move(image), std::move(view).Unlock()};
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
};

// With the lock still held, the first write would never return.
TEST_F(Reading, ASnapshotLetsWritersGoOnAndSeesNothingOfThem) {
  const Rows sealed{.metrics = 1, .count = 10};
  const Rows unsealed{.metrics = 1, .after = sealed.last(), .count = 5};
  rig_.Add(sealed);
  rig_.Seal();
  rig_.Add(unsealed);
  auto [image, snapshot] = PinFirstPart();

  rig_.Add({.metrics = 1, .after = unsealed.last(), .count = 100});
  rig_.Seal();
  rig_.With(kChild, [&](ChildStore& child) {
    EXPECT_TRUE(
        child.Evict(store::Cutoff::At(unsealed.last()), GapReason::kEvicted).value().is_done);
  });

  const Columns columns = snapshot.Read(image, kAllTime).value().Decode().value();
  EXPECT_EQ(CountSamples(columns), 2 * 15);
  EXPECT_EQ(RangeOf(columns).before, unsealed.last());
}

TEST_F(Reading, ASnapshotTellsTheStoreOfDamageWhenItEnds) {
  rig_.Add({});
  rig_.Seal();
  disk_.unreadable.insert(disk_.table(tables::Table::kBlocks).begin()->first);
  {
    auto [image, snapshot] = PinFirstPart();
    EXPECT_TRUE(absl::IsDataLoss(snapshot.Read(image, kAllTime).status()));
  }
  EXPECT_TRUE(absl::IsDataLoss(rig_.store().stats().damage));
}

TEST_F(Reading, ASnapshotFromBeforeARepairGivesNothingAndCausesNoOther) {
  rig_.Add({});
  rig_.Seal();
  disk_.unreadable.insert(disk_.table(tables::Table::kBlocks).begin()->first);
  {
    auto [image, snapshot] = PinFirstPart();
    ASSERT_FALSE(rig_.TryRead().ok());
    rig_.store().SetAsideBadBlocks();
    EXPECT_FALSE(snapshot.Read(image, kAllTime).ok());
    EXPECT_TRUE(absl::IsUnavailable(snapshot.Read(image, {kStart - Millis(2), kStart}).status()));
  }
  EXPECT_OK(rig_.store().stats().damage);
  EXPECT_EQ(rig_.store().stats().repairs.count, 1);
}

TEST_F(Reading, ACursorMeetsEachPartOnceOverSeveralTurns) {
  constexpr int kParts = PartCursor::kCostPerTurn / 2;
  for (const char* child : {"a", "b", "c"}) rig_.Add({.metrics = kParts}, child);

  std::vector<std::pair<std::string, int>> met;
  const auto visit = [&](const ChildStore& child, const Part* part) {
    met.emplace_back(child.name(), part == nullptr ? -1 : static_cast<int>(Raw(part->id())));
    return child.name() == "b" ? PartCursor::Step::kSkipChild : PartCursor::Step::kNext;
  };
  PartCursor cursor;
  ASSERT_OK(cursor.Walk(rig_.store(), visit));

  std::vector<std::pair<std::string, int>> expected;
  for (int part = -1; part < kParts; ++part) expected.emplace_back("a", part);
  expected.emplace_back("b", -1);
  for (int part = -1; part < kParts; ++part) expected.emplace_back("c", part);
  EXPECT_TRUE(Same(met, expected));
  EXPECT_GE(cursor.turns(), 3);
}

TEST_F(Reading, ACursorLetsGoOfTheLockAmongPartsThatItPassesOver) {
  rig_.Add({.metrics = 2 * PartCursor::kCostPerTurn}, "a");
  size_t met = 0;
  PartCursor cursor({.filter = NoPart});
  ASSERT_OK(cursor.Walk(rig_.store(), [&](const ChildStore& /*child*/, const Part* part) {
    met += part == nullptr ? 0 : 1;
    return PartCursor::Step::kNext;
  }));
  EXPECT_EQ(met, 0);
  EXPECT_GE(cursor.turns(), 4);
}

TEST_F(Reading, ACursorGoesOnWhereItWasStopped) {
  for (const char* child : {"a", "b", "c"}) rig_.Add({.metrics = 3}, child);
  std::vector<uint32_t> met;
  PartCursor cursor({"b"});
  for (size_t wanted = 1; !cursor.is_at_end(); ++wanted) {
    ASSERT_OK(cursor.Walk(rig_.store(), [&](const ChildStore& child, const Part* part) {
      EXPECT_EQ(child.name(), "b");
      if (part != nullptr && met.size() == wanted) return PartCursor::Step::kStop;
      if (part != nullptr) met.push_back(Raw(part->id()));
      return PartCursor::Step::kNext;
    }));
  }
  EXPECT_THAT(met, testing::ElementsAre(0, 1, 2));
}

TEST_F(Reading, WatchersHearOfAClearAndOfAReload) {
  rig_.Add({});
  const auto of_store = rig_.store().Watch();
  EXPECT_TRUE(of_store->Take(Event::kReloaded));
  const auto of_child = rig_.store().Read()->Find(kChild)->Watch();
  const ChildId id = rig_.store().Read()->Find(kChild)->id();
  rig_.Add({.prefix = "other"});
  EXPECT_FALSE(of_child->Has(Event::kCleared));

  rig_.With(kChild, [](ChildStore& child) { child.Clear(); });
  EXPECT_TRUE(of_child->Take(Event::kCleared));
  EXPECT_TRUE(of_store->Take(Event::kCleared, id));
  EXPECT_FALSE(of_store->Has(Event::kReloaded));

  rig_.store().Write()->FindOrAdd("never committed");
  EXPECT_TRUE(of_child->Has(Event::kCleared));
  EXPECT_TRUE(of_store->Has(Event::kReloaded));
}

}  // namespace
}  // namespace gapless::store
