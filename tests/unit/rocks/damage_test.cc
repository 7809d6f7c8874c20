#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/rocks/archives.h"
#include "common/rocks/table_file.h"
#include "tests/support/parts.h"
#include "tests/support/store/rig.h"
#include "tests/unit/rocks/faulty_files.h"

namespace gapless::rocks {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

void Flip(const fs::path& file, uint64_t offset, int bits = 0x55) {
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = stream.seekg(static_cast<std::streamoff>(offset)).get();
  stream.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ bits));
}

// A store with old and fresh files of both tables, and rows in the write-ahead log.
class Damaged : public testing::Test {
 protected:
  void Add(const Rows& rows) {
    rig_->Add(rows);
    rows.AddTo(written_);
  }

  void BecomeACopy() {
    rig_->collects = false;
    rig_->With(kChild, [](store::ChildStore& child) { child.EditState().upstream.emplace(); });
  }

  void Build(bool is_replica) {
    if (is_replica) BecomeACopy();
    Rows rows{.metrics = 5, .dimensions = 2, .count = 60, .interval = 1min};
    for (int hour = 0; hour < 24; ++hour, rows.after = rows.last()) {
      rows.metrics += hour == 18 || hour == 22 ? 1 : 0;
      rows.dimensions += hour == 17 ? 1 : 0;
      Add(rows);
      // Some go into the past, and some of those to charts of their own.
      if (hour >= 19)
        Add({.prefix = hour % 2 == 0 ? "m" : absl::StrCat("imported", hour, "_"),
             .after = kStart + 1h * (hour - 18) + 1s,
             .count = 3});
      if (hour == 14) rig_->Finish();
      if (hour == 16 || hour == 18) rig_->Seal();
      if (hour == 16 || hour == 20) rig_->Reopen();
    }
    rig_->Close();
    fs::copy(files_.tables(), Original());
  }

  fs::path Original() const { return files_.root() / "original"; }

  void Restore() {
    // As in a new process, which knows of no bad blocks.
    rig_.reset();
    disk_.reset();
    disk_ = files_.Lock();
    rig_.emplace(*disk_);
    rig_->Close();
    RemoveTree(files_.tables());
    RemoveTree(files_.data() / "damaged");
    fs::copy(Original(), files_.tables());
  }

  // The file with the oldest blocks.
  fs::path LargestTable() const {
    return std::ranges::max(ListFiles(files_.tables(), ".sst"), {}, FileBytes);
  }

  // Returns how many samples were lost.
  size_t OpenAndCheck() {
    const absl::Status opened = rig_->Open();
    EXPECT_OK(opened);
    if (!opened.ok()) return 0;
    rig_->TryRead().IgnoreError();
    rig_->Tick();
    const store::StoreStats stats = rig_->store().stats();
    EXPECT_OK(stats.damage);
    const size_t lost = rig_->ExpectHonest(written_, GapReason::kDamaged);
    EXPECT_TRUE(lost == 0 || stats.repairs.count == 1);

    // New series must not inherit what the lost ones left behind.
    const Rows fresh{.prefix = "fresh", .metrics = 8, .dimensions = 4};
    Samples expected = rig_->Read();
    rig_->Add(fresh);
    fresh.AddTo(expected);
    rig_->Reopen();
    EXPECT_TRUE(Same(rig_->Read(), expected));
    EXPECT_EQ(rig_->store().stats().repairs.count, stats.repairs.count);
    return lost;
  }

  Millis MarkedLength() {
    Millis length{0};
    rig_->With(kChild, [&](store::ChildStore& child) {
      for (store::Part* part : PartsOf(child)) {
        length += part->ledger().absent().TotalLength();
      }
    });
    return length;
  }

  std::vector<TimeRange> NamelessSpans() {
    std::vector<TimeRange> spans;
    rig_->With(kChild, [&](store::ChildStore& child) {
      for (const auto& span : child.state().dropped) spans.push_back(span.range);
    });
    return spans;
  }

  FaultyFiles files_;
  std::unique_ptr<RocksDisk> disk_ = files_.Lock();
  std::optional<Rig> rig_{*disk_};
  Samples written_;
};

TEST_F(Damaged, ByAFlipAnywhereIsHonest) {
  Build(/*is_replica=*/false);
  constexpr int kFlipsPerFile = 4;
  std::mt19937_64 random(SeedOfRound());
  for (const fs::path& file : ListFiles(Original(), "")) {
    const uint64_t bytes = FileBytes(file);
    for (int i = 0; bytes > 0 && i < kFlipsPerFile && !HasFailure(); ++i) {
      // The structure of a table file is at its end.
      const uint64_t offset =
          bytes - 1 - random() % (i % 3 == 0 ? std::min<uint64_t>(bytes, 60) : bytes);
      SCOPED_TRACE(absl::StrCat(file.filename().string(), " at ", offset, " of ", bytes));
      Restore();
      Flip(files_.tables() / file.filename(), offset);
      const size_t lost = OpenAndCheck();
      if (file.extension() != ".sst" && file.extension() != ".log") {
        EXPECT_EQ(lost, 0);
      }
    }
  }
}

TEST_F(Damaged, InAnyBitOfATableFileGivesItsEntriesOrAHole) {
  Add({});
  rig_->Finish();
  rig_->Close();
  const fs::path file = LargestTable();
  const auto read = [&] {
    std::string all;
    const auto holes = ReadTableFile(file, tables::KeyRange::All(tables::Table::kState), {},
                                     [&](std::string_view key, std::string_view value) {
                                       all.append(key).append(value);
                                       return absl::OkStatus();
                                     });
    return holes.value().empty() ? std::optional(all) : std::nullopt;
  };
  const std::string whole = read().value();
  for (uint64_t bit = 0; bit < 8 * FileBytes(file) && !HasFailure(); ++bit) {
    Flip(file, bit / 8, 1 << bit % 8);
    EXPECT_EQ(read().value_or(whole), whole) << bit;
    Flip(file, bit / 8, 1 << bit % 8);
  }
}

TEST_F(Damaged, ByAnyMissingFileIsHonest) {
  Build(/*is_replica=*/false);
  for (const fs::path& file : ListFiles(Original(), "")) {
    SCOPED_TRACE(file.filename());
    Restore();
    fs::remove(files_.tables() / file.filename());
    const size_t lost = OpenAndCheck();
    if (file.extension() != ".sst" && file.extension() != ".log") {
      EXPECT_EQ(lost, 0);
    }
  }
}

TEST_F(Damaged, ByAManifestThatIsCutAnywhereLosesNothing) {
  for (const Rows& rows : {Rows{.count = 100}, Rows{.prefix = "b", .count = 100}}) {
    Add(rows);
    rig_->Seal();
    rig_->Reopen();
  }
  rig_->Close();
  fs::copy(files_.tables(), Original());
  const fs::path manifest = ListFiles(files_.tables(), "MANIFEST").back();
  for (uint64_t bytes = FileBytes(manifest); bytes > 20 && !HasFailure();) {
    SCOPED_TRACE(bytes -= 20);
    Restore();
    fs::resize_file(manifest, bytes);
    EXPECT_EQ(OpenAndCheck(), 0);
    EXPECT_EQ(MarkedLength(), 0s);
  }
}

TEST_F(Damaged, InOneBlockLosesLittleAndSaysSo) {
  Build(/*is_replica=*/false);
  rig_->Reopen();
  const StoreId store_id = rig_->store().stats().store_id;
  rig_->Close();
  const fs::path file = LargestTable();
  Flip(file, FileBytes(file) / 2);

  const size_t lost = OpenAndCheck();
  EXPECT_GT(lost, 0);
  EXPECT_LT(lost, 20'000 / sizeof(uint64_t));
  // Two dimensions have a sample each minute.
  EXPECT_LT(MarkedLength(), lost * 1min * 6 / 10);
  EXPECT_EQ(rig_->store().stats().store_id, store_id);
  EXPECT_THAT(rig_->warnings, testing::ElementsAre("a data file is damaged",
                                                   "the store was repaired after damage"));
  EXPECT_TRUE(Exists(files_.data() / "damaged" / file.filename()));
}

TEST_F(Damaged, InTheLaterVersionOfABlockMarksThatBlock) {
  Add({.count = 300, .interval = 2s});
  rig_->Seal();
  rig_->Reopen();
  const fs::path earlier = LargestTable();
  Add({.after = kStart + 99s, .count = 50, .interval = 2s});
  rig_->Seal();
  rig_->Reopen();
  rig_->Close();
  ASSERT_NE(LargestTable(), earlier);
  fs::remove(LargestTable());

  EXPECT_EQ(OpenAndCheck(), 4 * 50);
  EXPECT_EQ(MarkedLength(), 2 * (598s + 1ms));
}

// Nothing says any more when the lost samples were, so the span covers every time that a write
// could have had. A file's time is rounded up to the second.
MATCHER(CoversAllUpToNow, "") {
  return arg.size() == 1 && arg[0].after == kAllTime.after && arg[0].before > WallNow() &&
         arg[0].before <= WallNow() + 1s + kMaxTimeAhead;
}

TEST_F(Damaged, InItsFirstWriteStillNamesTheChild) {
  Add({.after = kStart - 100h, .count = 600});
  rig_->Close();
  const fs::path log = ListFiles(files_.tables(), ".log").back();
  Flip(log, FileBytes(log) / 2);

  EXPECT_EQ(OpenAndCheck(), written_.size());
  EXPECT_THAT(NamelessSpans(), CoversAllUpToNow());
}

TEST_F(Damaged, InItsWholeCatalogListsTheLossForTheChild) {
  Add({.after = kStart - 1h, .count = 600});
  rig_->Tick();
  rig_->Finish();
  rig_->Close();
  fs::remove(std::ranges::min(ListFiles(files_.tables(), ".sst"), {}, FileBytes));

  EXPECT_EQ(OpenAndCheck(), written_.size());
  EXPECT_THAT(NamelessSpans(), CoversAllUpToNow());
}

TEST_F(Damaged, AtTheEndOfTheLogKeepsTheWritesBeforeAndListsThoseIntoThePast) {
  Add({.count = 10});
  Add({.after = kStart - 200h, .count = 10});
  const fs::path log = ListFiles(files_.tables(), ".log").back();
  const uint64_t intact_bytes = FileBytes(log);
  Add({.after = kStart - 300h, .count = 10});
  Add({.after = kStart + 1min, .count = 10});
  rig_->Close();
  fs::resize_file(log, intact_bytes);

  EXPECT_EQ(OpenAndCheck(), written_.size() / 2);
  EXPECT_THAT(NamelessSpans(), CoversAllUpToNow());
}

// The keys that would show the missing commit are in the table that cannot be read.
TEST_F(Damaged, AmidTheLogAndInTheStateTableIsHonest) {
  Add({.count = 600});
  rig_->Finish();
  rig_->Reopen();
  const fs::path state = std::ranges::min(ListFiles(files_.tables(), ".sst"), {}, FileBytes);
  for (const char* prefix : {"a", "b", "c", "d"}) {
    Add({.prefix = prefix, .after = kStart - 100h, .count = 1500});
    rig_->Seal();
  }
  rig_->Close();
  const fs::path log = ListFiles(files_.tables(), ".log").back();
  Flip(log, FileBytes(log) * 9 / 20);
  Flip(state, 10);

  EXPECT_GT(OpenAndCheck(), 0);
}

class DamagedLog : public Damaged, public testing::WithParamInterface<bool> {};

TEST_P(DamagedLog, AmidCommitsOfSeveralLogBlocksIsRepaired) {
  const bool is_replica = GetParam();
  if (is_replica) BecomeACopy();
  Rows rows{.count = 1500};
  Samples first_commit;
  rows.AddTo(first_commit);
  const fs::path log = ListFiles(files_.tables(), ".log").back();
  std::vector<uint64_t> ends;
  for (int i = 0; i < 4; ++i, rows.after = rows.last()) {
    Add(rows);
    ends.push_back(FileBytes(log));
  }
  const StoreId store_id = rig_->store().stats().store_id;
  rig_->Close();
  Flip(log, (ends[0] + ends[1]) / 2);

  ASSERT_OK(rig_->Open());
  EXPECT_TRUE(Exists(ListArchives(files_.data()).at(0) / "tables" / log.filename()));
  if (is_replica) {
    // It has only gone back in time, together with its progress.
    EXPECT_TRUE(Same(rig_->Read(), first_commit));
    EXPECT_EQ(rig_->store().stats().store_id, store_id);
  } else {
    EXPECT_LT(rig_->ExpectHonest(written_, GapReason::kDamaged), written_.size());
  }
}

INSTANTIATE_TEST_SUITE_P(OfAChildOrACopy, DamagedLog, testing::Bool());

TEST_F(Damaged, WhereOnlyACompactionReadsIsRepaired) {
  Build(/*is_replica=*/false);
  Flip(LargestTable(), 100);
  rig_->Reopen();
  rig_->Finish();
  EXPECT_TRUE(absl::IsDataLoss(rig_->store().stats().damage));
  rig_->Tick();
  EXPECT_GT(rig_->ExpectHonest(written_, GapReason::kDamaged), 0);
}

TEST_F(Damaged, OnAParentIsWantedAgain) {
  Build(/*is_replica=*/true);
  Flip(LargestTable(), 30'000);
  EXPECT_GT(OpenAndCheck(), 0);

  std::vector<std::pair<Place, uint64_t>> fetched;
  rig_->With(kChild, [&](store::ChildStore& child) {
    for (const store::Part* part : PartsOf(child)) {
      for (const auto& [place, bits] : written_) {
        if (place.metric == part->chart().labels.Get(kNameLabel) &&
            part->ledger().wanted().Overlaps(TimeRange::Closed(place.time, place.time))) {
          fetched.emplace_back(place, bits);
        }
      }
    }
  });
  ASSERT_OK(rig_->Write(ToBatch(fetched)).status());
  EXPECT_TRUE(std::ranges::includes(rig_->Read(), written_));
}

TEST_F(Damaged, InOneBlockWhileTheVolumeIsFullIsMarkedAllTheSame) {
  Build(/*is_replica=*/false);
  Flip(LargestTable(), 100);
  rig_->Reopen();
  files_.capacity_bytes = 0;
  EXPECT_FALSE(rig_->TryRead().ok());
  rig_->Tick();
  files_.capacity_bytes = UINT64_MAX;
  rig_->Tick();
  rig_->Tick();
  EXPECT_GT(rig_->ExpectHonest(written_, GapReason::kDamaged), 0);
}

TEST_F(Damaged, WithoutRoomForARepairWaitsForSome) {
  Build(/*is_replica=*/false);
  rig_->Reopen();
  fs::resize_file(LargestTable(), 100);
  files_.capacity_bytes = 0;
  EXPECT_FALSE(rig_->TryRead().ok());
  rig_->Tick();
  EXPECT_FALSE(rig_->store().stats().damage.ok());
  files_.capacity_bytes = UINT64_MAX;
  rig_->Tick();
  EXPECT_GT(rig_->ExpectHonest(written_, GapReason::kDamaged), 0);
}

TEST_F(Damaged, AndThenCutOffDuringTheRepairIsRepairedLater) {
  Build(/*is_replica=*/false);
  std::mt19937_64 random(2);
  for (int64_t changes = 0; !HasFailure(); changes += 9) {
    SCOPED_TRACE(changes);
    Restore();
    fs::remove(LargestTable());
    files_.changes_until_power_cut = changes;
    rig_->Open().IgnoreError();
    rig_->Close();
    const bool was_cut = files_.changes_until_power_cut < 0;
    files_.RestorePower(random);
    disk_->AcceptsWrites();
    EXPECT_GT(OpenAndCheck(), 0);
    if (!was_cut) break;
  }
}

}  // namespace
}  // namespace gapless::rocks
