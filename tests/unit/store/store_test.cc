#include <gtest/gtest.h>

#include "tests/support/store/memory_disk.h"
#include "tests/support/store/model_check.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

using namespace std::chrono_literals;

size_t CountRecords(MemoryDisk& disk, RecordKind kind) {
  return std::ranges::count_if(disk.table(tables::Table::kState), [&](const auto& entry) {
    return entry.first.starts_with(Raw(kind));
  });
}

TEST(Store, AgreesWithAPlainMap) {
  for (uint64_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
    MemoryDisk disk;
    CheckAgainstModel(disk, seed, 100);
  }
}

TEST(Store, TakesRowsThatOvertakeEachOtherOnceEach) {
  MemoryDisk disk;
  Rig rig(disk);
  std::mt19937_64 random(1);
  Samples written;
  for (int step = 0; step < 2000; ++step) {
    // Most come a little late, and some overlap others, repeat themselves or fill one dimension.
    std::vector<std::pair<Place, uint64_t>> samples;
    for (size_t runs = 1 + random() % 2; runs > 0; --runs) {
      const int first = 6 * step + static_cast<int>(random() % 60);
      const int dimension = static_cast<int>(random() % 2);
      for (int row = 0; row < 2; ++row) {
        samples.push_back({{"m", dimension, kStart + Millis(first + row)}, random() % 2});
      }
    }
    size_t fresh = 0;
    for (const auto& [place, bits] : samples) fresh += written.emplace(place, bits).second ? 1 : 0;
    ASSERT_EQ(rig.Write(ToBatch(samples)).value().stored, fresh) << "step " << step;
  }
  EXPECT_TRUE(Same(rig.Read(), written));
}

TEST(Store, TakesBackEditsThatAreNotCommitted) {
  MemoryDisk disk;
  Rig rig(disk);
  rig.Add({});
  rig.store().Write()->Find(kChild)->Clear();
  EXPECT_EQ(rig.Read().size(), 4);
  EXPECT_EQ(rig.store().stats().failures, 1);
}

// The definition alone does not say when the part had samples.
TEST(Store, ListsAPartThatHasLostItsStateAndItsBlocks) {
  MemoryDisk disk;
  Rig rig(disk);
  const Rows lost{.prefix = "lost", .metrics = 1, .after = kStart - 100h, .count = 10};
  const Rows kept{.prefix = "kept", .metrics = 1, .count = 10};
  Samples written;
  for (const Rows& rows : {lost, kept}) {
    rig.Add(rows);
    rows.AddTo(written);
  }
  rig.Seal();
  rig.Close();
  const MemoryDisk::Map& state = disk.table(tables::Table::kState);
  const auto record = state.find(StateKey{.kind = RecordKind::kPartState}.Encode());
  ASSERT_NE(record, state.end());
  disk.Damage(tables::Table::kState, std::distance(state.begin(), record), 1);
  disk.Damage(tables::Table::kBlocks, 0, 1);

  ASSERT_OK(rig.Open());
  EXPECT_EQ(rig.ExpectHonest(written, GapReason::kDamaged), 2 * lost.count);
}

TEST(Sealing, EmptiesTheHeadSoonAfterAnImport) {
  MemoryDisk disk;
  Rig rig(disk);
  const Rows import{.metrics = 200, .dimensions = 10, .count = 40};
  rig.Add(import);
  rig.Tick();
  EXPECT_GT(rig.store().stats().head_bytes, 0);
  rig.Tick(5s);
  EXPECT_EQ(rig.store().stats().head_bytes, 0);
  EXPECT_EQ(CountRecords(disk, RecordKind::kLog), 0);
  EXPECT_EQ(rig.Read().size(), 80'000);
}

TEST(Sealing, WaitsBetweenSlowScrapesButNotForAChildThatIsGone) {
  MemoryDisk disk;
  Rig rig(disk);
  for (int scrape = 0; scrape < 20; ++scrape) {
    rig.Add({.after = rig.wall_clock});
    rig.Tick();
    rig.Tick(59s);
  }
  EXPECT_EQ(CountRecords(disk, RecordKind::kLog), 20);
  rig.Tick(10min);
  EXPECT_EQ(CountRecords(disk, RecordKind::kLog), 0);
}

TEST(Sealing, FinishLeavesTheRestInTheLogWhenItIsLate) {
  MemoryDisk disk;
  Rig rig(disk);
  rig.Add({});
  rig.housekeeper().Finish([] { return true; });
  EXPECT_EQ(CountRecords(disk, RecordKind::kLog), 1);
  rig.Reopen();
  rig.Finish();
  EXPECT_EQ(CountRecords(disk, RecordKind::kLog), 0);
  EXPECT_EQ(rig.Read().size(), 4);
}

// Checksums catch damage on the disk. This is damage that they miss, or a bug.
TEST(Repair, CopesWithAnyOneRecordThatMakesNoSense) {
  MemoryDisk whole;
  Samples written;
  {
    Rig rig(whole);
    for (int hour = 0; hour < 6; ++hour) {
      const Rows rows{
          .dimensions = 1 + hour / 2, .after = kStart + 1h * hour, .count = 6, .interval = 10min};
      rig.Tick(1h);
      rig.Add(rows);
      rows.AddTo(written);
      if (hour == 2) rig.Seal();
    }
  }
  for (const tables::Table table : {tables::Table::kState, tables::Table::kBlocks}) {
    for (const auto& [key, value] : whole.table(table)) {
      // Neither is needed to read the store.
      if (key == NameBackupKey({}) || key.starts_with(Raw(RecordKind::kRetentionClock))) continue;
      SCOPED_TRACE(testing::PrintToString(key));
      MemoryDisk disk = whole;
      disk.table(table)[key] = "\xff\xff";
      Rig rig(disk);
      rig.TryRead().IgnoreError();
      rig.Tick();
      EXPECT_EQ(rig.store().stats().repairs.count, 1);
      EXPECT_LT(rig.ExpectHonest(written, GapReason::kDamaged), written.size());
      rig.Reopen();
      EXPECT_EQ(rig.store().stats().repairs.count, 1);
    }
  }
}

}  // namespace
}  // namespace gapless::store
