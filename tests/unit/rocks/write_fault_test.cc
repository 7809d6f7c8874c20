#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "common/base/status.h"
#include "tests/support/store/rig.h"
#include "tests/unit/rocks/faulty_files.h"

namespace gapless::rocks {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr RocksOptions kSmall{.write_buffer_bytes = 65536, .file_bytes = 131072};

class WriteFault : public testing::Test {
 protected:
  bool WriteNext() {
    rows_.after = rows_.last();
    if (!rig_.Write(rows_.Batch()).ok()) return false;
    rows_.AddTo(confirmed_);
    return true;
  }

  void ExpectReadOnly(const char* why) {
    const int opens = files_.opens;
    for (int i = 0; i < 30; ++i) {
      EXPECT_FALSE(WriteNext());
      // A caller that edits without asking whether it may.
      rig_.store().Write()->FindOrAdd("careless");
      rig_.Tick();
    }
    EXPECT_EQ(files_.opens, opens);
    EXPECT_THAT(rig_.store().stats().fault.ToString(), HasSubstr(why));
    EXPECT_TRUE(Same(rig_.Read(), confirmed_));
  }

  void ExpectResumed() {
    rig_.Tick();
    EXPECT_OK(rig_.store().stats().fault);
    EXPECT_TRUE(WriteNext());
    rig_.Reopen();
    EXPECT_TRUE(std::ranges::includes(rig_.Read(), confirmed_));
    EXPECT_EQ(rig_.store().stats().repairs.count, 0);
  }

  FaultyFiles files_;
  std::unique_ptr<RocksDisk> disk_ = files_.Lock(kSmall);
  Rig rig_{*disk_};
  Rows rows_{.count = 200};
  Samples confirmed_;
};

TEST_F(WriteFault, AFullDiskStaysReadableAndResumesUnaided) {
  for (const uint64_t room : {0, 100, 50'000, 200'000}) {
    files_.capacity_bytes = disk_->UsedBytes() + room;
    while (WriteNext()) {
    }
    files_.capacity_bytes = 0;
    ExpectReadOnly("No space left");
    files_.capacity_bytes = UINT64_MAX;
    ExpectResumed();
    confirmed_ = rig_.Read();
  }
  EXPECT_THAT(rig_.warnings, testing::Contains("the store cannot be written").Times(4));
}

TEST_F(WriteFault, AStartOnAFullDiskServesWhatIsStored) {
  ASSERT_TRUE(WriteNext());
  rig_.Close();
  files_.capacity_bytes = 0;
  ASSERT_OK(rig_.Open());
  ExpectReadOnly("No space left");
  files_.capacity_bytes = UINT64_MAX;
  ExpectResumed();
}

TEST_F(WriteFault, WhatFailedToSyncIsNotVisible) {
  ASSERT_TRUE(WriteNext());
  files_.syncs_fail = true;
  EXPECT_FALSE(WriteNext());
  ExpectReadOnly("the sync failed");
  files_.syncs_fail = false;
  ExpectResumed();
}

TEST_F(WriteFault, RoomForAReopenButNotForAWriteCausesNoStorm) {
  rows_.count = 50'000;
  files_.capacity_bytes = 1'000'000;
  const auto runs = [&] { return rig_.store().Write()->store_state().runs.size(); };
  for (int second = 0; second < 30; ++second) {
    EXPECT_FALSE(WriteNext());
    rig_.Tick();
  }
  EXPECT_LE(runs(), 8);
}

TEST(FullDisk, ExpiryFreesSpace) {
  FaultyFiles files;
  const auto disk = files.Lock(kSmall);
  Rig rig(*disk, {.retention = 24h});
  Rows rows{.metrics = 20, .after = kStart - 24h, .count = 1440, .interval = 5s};
  for (; rows.last() <= kStart; rows.after = rows.last()) rig.Add(rows);
  rig.Finish();
  rig.Tick(0s);
  files.capacity_bytes = disk->UsedBytes();
  ASSERT_FALSE(rig.Write(rows.Batch(), "new").ok());
  rig.Tick(1h);
  ASSERT_FALSE(rig.store().stats().fault.ok());

  rig.Tick(7h);
  rig.Tick();
  EXPECT_GT(rig.housekeeper().stats().expired_samples, 0);
  // A compaction that is under way may still hold some of the expired files.
  for (int i = 0; i < 3 && !rig.Write(rows.Batch(), "new").ok(); ++i) rig.Tick();
  EXPECT_OK(rig.Write(rows.Batch(), "new").status());
}

TEST(FullDisk, UnderTheCapHoldsNoWriterBackAndShowsAsAFault) {
  FaultyFiles files;
  const auto disk = files.Lock(kSmall);
  Rig rig(*disk, {.max_disk_bytes = maintenance::kMinDiskCap});
  rig.Add({});
  rig.Tick();
  rig.Add({.prefix = "unflushed"});
  std::ofstream(files.data() / "ballast") << std::string(maintenance::kMinDiskCap, 'x');
  files.capacity_bytes = 0;

  rig.Tick();
  EXPECT_FALSE(rig.housekeeper().NeedsRoom());
  EXPECT_THAT(rig.warnings, testing::Contains("cannot make room under --max-disk"));
  EXPECT_FALSE(rig.Write(Rows{.prefix = "next"}.Batch()).ok());
  EXPECT_THAT(rig.store().stats().fault.ToString(), HasSubstr("No space left"));
}

TEST(PowerCut, LosesNothingConfirmedAndIsNoDamage) {
  std::mt19937_64 random(1 + SeedOfRound());
  FaultyFiles files;
  Rows rows{.count = 150};
  Samples sent;
  Samples confirmed;
  for (int cut = 0; cut < 24 && !HasFailure(); ++cut) {
    const auto disk = files.Lock(kSmall);
    Rig rig(*disk);
    const Samples read = rig.Read();
    EXPECT_TRUE(std::ranges::includes(read, confirmed) && std::ranges::includes(sent, read));
    EXPECT_EQ(rig.store().stats().repairs.last, "");

    files.changes_until_power_cut = static_cast<int64_t>(random() % 50);
    if (cut % 4 == 1) rig.Finish();
    if (cut % 4 == 2) rig.Close();
    const bool is_open = cut % 4 != 2 || rig.Open().ok();
    for (; is_open; rows.AddTo(confirmed)) {
      rows.after = rows.last();
      rows.AddTo(sent);
      if (!rig.Write(rows.Batch()).ok()) break;
    }
    rig.Close();
    files.RestorePower(random);
  }
  EXPECT_GT(confirmed.size(), 10'000);
}

}  // namespace
}  // namespace gapless::rocks
