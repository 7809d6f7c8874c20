#include <gtest/gtest.h>

#include "common/store/format/keys.h"
#include "gapless/store/v1/records.pb.h"
#include "tests/support/parts.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

// The end-to-end tests have directories that the release wrote. These tests need a larger store,
// and a failure at each write, so they take from a store what format 2 has added.
namespace gapless::store {
namespace {

using namespace std::chrono_literals;

template <typename Record>
void Rewrite(std::string& bytes, absl::FunctionRef<void(Record&)> edit) {
  Record record;
  ASSERT_TRUE(record.ParseFromString(bytes));
  edit(record);
  bytes = record.SerializeAsString();
}

void Downgrade(MemoryDisk& disk) {
  MemoryDisk::Map& state = disk.table(tables::Table::kState);
  state.erase(state.lower_bound(StateKey::All(kDerivedKinds.front()).begin), state.end());
  for (auto& [key, bytes] : state) {
    if (key.starts_with(Raw(RecordKind::kIdentity))) {
      Rewrite<v1::Identity>(bytes, [](auto& record) { record.clear_has_derived_records(); });
    } else if (key.starts_with(Raw(RecordKind::kPartState))) {
      Rewrite<v1::PartState>(bytes, [](auto& record) {
        record.clear_sealed_bytes();
        record.clear_has_ended();
      });
    }
  }
}

class Migration : public testing::Test {
 protected:
  Migration() {
    Add({.metrics = 5000, .dimensions = 1, .count = 2});
    Add({.prefix = "wide", .metrics = 1, .dimensions = 200, .count = 2});
    rig_.Seal();
    Add({.metrics = 300, .dimensions = 1, .after = kStart + 3h});
    stats_ = rig_.store().stats();
    bytes_ = CountSealedBytes();
    rig_.Close();
    Downgrade(disk_);
    rig_.cache = {.bytes = 100'000, .keeps_alive = false};
  }

  void Add(const Rows& rows) {
    rig_.Add(rows);
    rows.AddTo(written_);
  }

  uint64_t CountSealedBytes() {
    const ReadView view = rig_.store().Read().value();
    uint64_t bytes = 0;
    for (const Part* part : PartsOf(*view.Find(kChild))) {
      if (part->extent().before < kStart + 3h) bytes += part->sealed_bytes();
    }
    return bytes;
  }

  void ExpectWhole() {
    const StoreStats stats = rig_.store().stats();
    EXPECT_EQ(stats.store_id, stats_.store_id);
    EXPECT_EQ(stats.charts, stats_.charts);
    EXPECT_EQ(stats.series, stats_.series);
    EXPECT_EQ(stats.repairs.count, 0);
    EXPECT_EQ(CountSealedBytes(), bytes_);
    EXPECT_TRUE(rig_.Read() == written_);
    EXPECT_FALSE(rig_.store().Read()->Find(kChild)->catalog().Summarize().has_gaps);
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
  Samples written_;
  StoreStats stats_;
  uint64_t bytes_ = 0;
};

TEST_F(Migration, KeepsEverythingAndRewritesNoBlock) {
  const MemoryDisk::Map blocks = disk_.table(tables::Table::kBlocks);
  bool has_kept_blocks = true;
  disk_.next_write = [&] {
    has_kept_blocks &= disk_.table(tables::Table::kBlocks) == blocks;
    return MemoryDisk::Outcome::kSynced;
  };
  rig_.Reopen();
  disk_.next_write = nullptr;
  EXPECT_TRUE(has_kept_blocks);
  ExpectWhole();
  EXPECT_EQ(rig_.Write(Rows{.prefix = "wide", .metrics = 1, .dimensions = 200}.Batch())->duplicates,
            200);
}

TEST_F(Migration, GoesOnAfterAKillAtAnyWrite) {
  std::vector<MemoryDisk> kills;
  disk_.next_write = [&] {
    kills.push_back(disk_);
    kills.back().next_write = nullptr;
    return MemoryDisk::Outcome::kSynced;
  };
  rig_.Reopen();
  ASSERT_GT(kills.size(), 6);
  for (const MemoryDisk& killed : kills) {
    rig_.Close();
    disk_ = killed;
    rig_.Reopen();
    ExpectWhole();
  }
}

TEST_F(Migration, ReportsEachStageAsItGoes) {
  std::map<std::string, std::vector<double>> reports;
  const auto note = [&](RebuildNeed need, std::string_view stage, double done) {
    EXPECT_EQ(need, RebuildNeed::kMigration);
    reports[std::string(stage)].push_back(done);
  };
  ASSERT_OK(
      Store::Open(disk_, {.name = kChild, .random = [] { return 1; }, .report_progress = note})
          .status());
  EXPECT_EQ(reports.size(), 3);
  for (const auto& [stage, shares] : reports) {
    EXPECT_TRUE(std::ranges::is_sorted(shares)) << stage;
    EXPECT_GT(shares.back(), 0.5) << stage;
    EXPECT_LE(shares.back(), 1) << stage;
  }
}

}  // namespace
}  // namespace gapless::store
