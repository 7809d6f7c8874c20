#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "tests/support/parts.h"
#include "tests/support/store/rig.h"
#include "tests/support/trace.h"
#include "tests/unit/rocks/faulty_files.h"

namespace gapless::rocks {
namespace {

using namespace std::chrono_literals;

// The trace's label values have no quotes of their own.
SeriesName ParseName(const std::string& text) {
  const std::string flat = absl::StrReplaceAll(
      absl::StrCat(ToAbsl(kNameLabel), "\"",
                   absl::StrReplaceAll(text.substr(0, text.find('{') + 1), {{"{", "\""}}),
                   text.substr(text.find('{') + 1)),
      {{"=\"", "\""}, {"\",", "\""}});
  const std::vector<absl::string_view> words = absl::StrSplit(flat, '"');
  std::vector<Label> labels;
  for (size_t i = 0; i + 1 < words.size(); i += 2)
    labels.push_back({ToStd(words[i]), ToStd(words[i + 1])});
  return SeriesName::From(labels, kChild).value();
}

class TraceInBatchesOfRows : public testing::TestWithParam<size_t> {};

TEST_P(TraceInBatchesOfRows, TakesLittleSpaceAfterACleanStop) {
  const Trace& trace = RecordedTrace();
  FaultyFiles files;
  const auto disk = files.Lock(RocksOptionsFor(uint64_t{1} << 30, /*is_parent=*/false));
  Rig rig(*disk);
  WriteBatch batch;
  for (const Trace::Series& series : trace.series) batch.series.push_back(ParseName(series.name));
  size_t stored = 0;
  for (size_t row = 0; row < trace.times.size(); ++row) {
    for (uint32_t i = 0; i < trace.series.size(); ++i) {
      batch.samples.push_back({i, {trace.times[row], trace.series[i].values[row]}});
    }
    if ((row + 1) % GetParam() != 0) continue;
    stored += rig.Write(batch).value().stored;
    batch.samples.clear();
  }
  rig.Finish();
  rig.Close();
  ASSERT_EQ(stored, trace.samples());
  const double bytes_per_sample =
      static_cast<double>(disk->UsedBytes()) / static_cast<double>(stored);
  std::cout << disk->UsedBytes() << " bytes, " << bytes_per_sample << " a sample\n";
  EXPECT_LE(bytes_per_sample, 0.38);
}

INSTANTIATE_TEST_SUITE_P(Space, TraceInBatchesOfRows, testing::Values(1, 150));

class Cap : public testing::Test {
 protected:
  void TearDown() override {
    std::cout << "peak " << files_.peak_bytes << ", now " << disk_->UsedBytes() << "\n";
    EXPECT_LE(std::max(files_.peak_bytes.load(), disk_->UsedBytes()),
              maintenance::kMinDiskCap * 11 / 10);
  }

  TimeRange HeldRange(const std::string& child = kChild) {
    TimeRange held;
    rig_.With(child, [&](store::ChildStore& child_store) {
      for (store::Part* part : PartsOf(child_store)) {
        held = held.Hull(part->sealed()).Hull(part->head());
      }
    });
    return held;
  }

  FaultyFiles files_;
  std::unique_ptr<RocksDisk> disk_ =
      files_.Lock(RocksOptionsFor(maintenance::kMinDiskCap, /*is_parent=*/false));
  Rig rig_{*disk_, {.max_disk_bytes = maintenance::kMinDiskCap}};
};

// Each batch is as large as the importer's, and takes over 1 MiB.
class CapUnderImport : public Cap, public testing::WithParamInterface<Rows> {};

TEST_P(CapUnderImport, HoldsAndKeepsTheNewest) {
  constexpr size_t kBatches = 16;
  Rows rows = GetParam();
  for (size_t batch = 0; batch < kBatches; ++batch, rows.after = rows.last()) rig_.Add(rows);
  const TimeRange held = HeldRange();
  EXPECT_EQ(held.before, rows.after);
  EXPECT_GE(held.length(), 4 * rows.count * rows.interval);
  const size_t samples_per_row = static_cast<size_t>(rows.metrics) * rows.dimensions;
  EXPECT_EQ(rig_.housekeeper().stats().evicted_samples,
            (held.after - kStart) / rows.interval * samples_per_row);
  rig_.With(kChild, [&](store::ChildStore& child) {
    for (store::Part* part : PartsOf(child)) {
      ASSERT_EQ(part->ledger().absent().size(), 1);
      EXPECT_EQ(part->ledger().absent().front().range.after, part->extent().after);
      EXPECT_EQ(part->ledger().absent().front().value, GapReason::kEvicted);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(
    Space, CapUnderImport,
    testing::Values(Rows{.metrics = 8, .dimensions = 8, .count = 2048, .interval = 15s},
                    Rows{.metrics = 128, .dimensions = 8, .count = 128, .interval = 10ms},
                    Rows{.metrics = 1024, .dimensions = 4, .count = 32}));

TEST_F(Cap, HoldsUnderAnImportOfOneSeriesAfterAnother) {
  for (int batch = 0; batch < 16; ++batch) {
    rig_.Add(
        {.prefix = absl::StrCat("s", batch, "_"), .metrics = 4, .dimensions = 1, .count = 32768});
  }
  EXPECT_EQ(HeldRange().before, kStart + 32768s);
}

TEST_F(Cap, TakesFromTheChildThatUsesTheMost) {
  const Rows history{.after = kStart - 1000h, .count = 20'000, .interval = 1min};
  rig_.Add(history, "quiet");
  rig_.Seal("quiet");
  rig_.Reopen();
  Rows noise{.metrics = 16, .dimensions = 8, .count = 1024};
  for (int batch = 0; batch < 14; ++batch, noise.after = noise.last()) rig_.Add(noise, "noisy");
  EXPECT_GT(HeldRange("noisy").after, kStart + 1h);
  EXPECT_EQ(rig_.Read("quiet").size(), 80'000);
}

class Space : public testing::TestWithParam<bool> {};

TEST_P(Space, ComesBackWhenAChildIsForgotten) {
  FaultyFiles files;
  const auto disk = files.Lock();
  Rig rig(*disk);
  rig.Add({.metrics = 20, .count = 10'000});
  rig.Add({}, "other");
  rig.Finish();
  rig.Tick();
  ASSERT_GT(disk->UsedBytes(), 3'000'000);
  rig.With(kChild, [](store::ChildStore& child) { child.Clear(); });
  if (GetParam()) rig.Reopen();
  rig.Tick();
  EXPECT_LT(disk->UsedBytes(), 100'000);
  EXPECT_TRUE(rig.Read().empty());
  EXPECT_EQ(rig.Read("other").size(), 4);
}

INSTANTIATE_TEST_SUITE_P(WithRestart, Space, testing::Bool());

}  // namespace
}  // namespace gapless::rocks
