#include "common/store/catalog/part.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "common/store/child_store.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

// Each active series pays for these. malloc adds 8 bytes, and rounds up to 16.
TEST(Part, StaysSmall) {
  EXPECT_LE(sizeof(Part), 200);
  EXPECT_LE(sizeof(Chart), 40);
  EXPECT_LE(sizeof(Dimension), 72);
}

TEST(Part, SharesWhatItHasInCommonWithOthers) {
  MemoryDisk disk;
  Rig rig(disk);
  rig.Add({.after = kStart - std::chrono::minutes(1)});
  for (int run = 0; run < 2; ++run) {
    rig.With(kChild, [](ChildStore& child) {
      const PartId id = *child.catalog().loaded().begin();
      const Part& first = *child.catalog().FindLoaded(id);
      const Part& second = *child.catalog().FindLoaded(After(id));
      EXPECT_EQ(first.dimensions()[1].labels.identity(), second.dimensions()[1].labels.identity());
      EXPECT_EQ(first.changed().ToMap().size(), 1);
      EXPECT_EQ(first.changed().begin(), second.changed().begin());
    });
    rig.Reopen();
  }
}

TEST(Part, OneExtraOutlastsAnother) {
  MemoryDisk disk;
  Rig rig(disk);
  rig.Add({.after = kStart - std::chrono::minutes(1)});
  rig.With(kChild, [](ChildStore& child) {
    Part& part = *child.catalog().FindLoaded(*child.catalog().loaded().begin());
    const Thinning thinning{MaskOf(1), kStart};
    Ledger ledger;
    ledger.MarkAbsent(part.extent(), GapReason::kDamaged);
    child.SetThinning(part, thinning);
    child.SetLedger(part, ledger);
    child.replica().SetBinding(part, Binding{PartId{7}, 1}, {{part.id(), 1}});

    child.SetThinning(part, {});
    EXPECT_EQ(part.ledger(), ledger);
    child.SetLedger(part, {});
    EXPECT_EQ(part.bound_series().size(), 1);
    child.SetThinning(part, thinning);
    child.replica().SetBinding(part, std::nullopt);
    EXPECT_TRUE(part.bound_series().empty());
    EXPECT_EQ(part.thinning(), thinning);
    EXPECT_EQ(part.ledger(), Ledger());
  });
}

TEST(ChangedSpans, GivesBackItsMap) {
  ChangedSpans::Map map;
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(ChangedSpans(map).ToMap(), map);
    map.Set({kStart + Millis(10 * i), kStart + Millis(10 * i + 5)}, static_cast<Revision>(i));
  }
}

TEST(PackedRange, KeepsWhatLiesWithinAllTime) {
  const Time carry = FromUnixMillis(int64_t{1} << 32);
  for (const TimeRange range : {kAllTime, TimeRange{}, TimeRange{carry - Millis(1), carry},
                                TimeRange{kAllTime.before - Millis(1), kStart}}) {
    EXPECT_EQ(PackedRange(range).range(), range);
  }
  EXPECT_EQ(PackedRange({Time::min(), Time::max()}).range(), kAllTime);
}

TEST(PartTable, FindsThePartsThatAreLeft) {
  MemoryDisk disk;
  Rig rig(disk);
  rig.Add({.metrics = 3 * kPageParts, .after = kStart - std::chrono::minutes(1)});
  rig.With(kChild, [](ChildStore& child) {
    const Catalog& catalog = child.catalog();
    std::vector<PartId> ids;
    for (const PartId id : catalog.loaded()) ids.push_back(id);
    ASSERT_EQ(ids.size(), 3 * kPageParts);
    std::ranges::shuffle(ids, std::mt19937(1));
    for (size_t removed = 0; removed < ids.size(); ++removed) {
      child.DropPart(*catalog.FindLoaded(ids[removed]), GapReason::kExpired);
      for (size_t i = 0; i < ids.size(); ++i) {
        const Part* part = catalog.FindLoaded(ids[i]);
        ASSERT_TRUE(i <= removed ? part == nullptr : part != nullptr && part->id() == ids[i]);
      }
    }
  });
}

}  // namespace
}  // namespace gapless::store
