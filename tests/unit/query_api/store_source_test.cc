#include "common/query_api/store_source.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "common/model/series_name.h"
#include "tests/support/payloads.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::query_api {
namespace {

using std::chrono::hours;
using std::chrono::seconds;

class StoreSourceTest : public testing::Test {
 protected:
  using Values = std::map<Time, uint64_t>;
  using Contents = std::map<Labels, Values>;

  static Labels LabelsOf(const std::string& child, int number) {
    return Labels()
        .With({kNameLabel, "m"})
        .With({"n", std::to_string(number)})
        .With({kChildLabel, child});
  }

  void Write(const std::string& child, int number, ValueKind kind, const std::vector<Time>& times) {
    const Labels labels = LabelsOf(child, number);
    std::vector<Label> list;
    for (const Label label : labels) list.push_back(label);
    WriteBatch batch{.series = {SeriesName::From(list, child).value().As(kind)}};
    for (const Time time : times) {
      const uint64_t bits = kind == ValueKind::kFloat
                                ? ToBits(static_cast<double>(random_() % 1000))
                                : batch.payloads.Add(NumberedPayload(kind, random_() % 1000));
      if (kind == ValueKind::kExemplar || written_[labels].emplace(time, bits).second) {
        batch.samples.push_back({0, {time, bits}});
      }
    }
    ASSERT_OK(rig_.Write(batch, child).status());
  }

  // All that the source gives, which must be in order.
  Contents Read(const promql::Windows& windows, const std::string& only_child = "") {
    Contents contents;
    const auto batches =
        StoreSource(rig_.store(), only_child)
            .Select(Selector::Parse("m").value(), windows,
                    [](size_t /*series*/, size_t /*bytes*/) { return absl::OkStatus(); });
    for (const promql::Batch& batch : batches.value()) {
      for (const Labels& labels : batch.series) EXPECT_TRUE(contents.try_emplace(labels).second);
      EXPECT_OK(batch.read([&](size_t series, const Column& column) {
        Values& values = contents[batch.series.at(series)];
        for (const auto& [time, bits] : column.points) {
          EXPECT_TRUE(values.empty() || values.rbegin()->first < time);
          EXPECT_EQ(column.payloads.empty(), column.payloads.Find(bits).empty());
          values[time] = bits;
        }
        return absl::OkStatus();
      }));
    }
    return contents;
  }

  static Contents Within(Contents contents, const promql::Windows& windows) {
    for (auto& [labels, values] : contents) {
      std::erase_if(values, [&](const auto& sample) {
        for (size_t i = 0; i < windows.ends.count; ++i) {
          if (windows.At(i).Contains(sample.first)) return false;
        }
        return true;
      });
    }
    std::erase_if(contents, [](const auto& series) { return series.second.empty(); });
    return contents;
  }

  static std::vector<Time> EachSecond(Time after, int count) {
    std::vector<Time> times;
    for (int i = 1; i <= count; ++i) times.push_back(after + seconds(i));
    return times;
  }

  std::mt19937_64 random_{1};
  MemoryDisk disk_;
  Rig rig_{disk_};
  Contents written_;
};

TEST_F(StoreSourceTest, GivesWhatLiesInTheWindowsThroughSealsLateWritesAndChangesOfKind) {
  constexpr int kSeconds = 20000;
  for (int round = 0; round < 300; ++round) {
    const std::string child = random_() % 4 == 0 ? "other" : kChild;
    // The first few series have every kind, and the rest fill more than one part.
    const bool is_mixed = round % 2 == 0;
    Write(
        child, static_cast<int>(is_mixed ? random_() % 3 : 3 + round / 2),
        is_mixed ? static_cast<ValueKind>(random_() % 3) : ValueKind::kFloat,
        EachSecond(kStart - seconds(random_() % kSeconds), 1 + static_cast<int>(random_() % 100)));
    if (random_() % 20 == 0) rig_.Seal(child);
    if (round % 10 != 9) continue;
    const promql::Windows windows{
        {kStart - seconds(random_() % kSeconds), seconds(random_() % 3000), 1 + random_() % 10},
        seconds(1 + random_() % 2000)};
    ASSERT_EQ(Within(Read(windows), windows), Within(written_, windows)) << round;
  }
  EXPECT_EQ(Read({{kStart + hours(1)}, hours(24)}), written_);
}

TEST_F(StoreSourceTest, ReadsNoBlockBetweenTwoWindows) {
  constexpr int kBlocks = 12;
  for (int block = 0; block < kBlocks; ++block) {
    Write(kChild, 0, ValueKind::kFloat, EachSecond(kStart + hours(block - kBlocks), 3600));
    rig_.Seal();
  }
  const promql::Windows windows{{kStart - hours(kBlocks - 1), hours(kBlocks - 1), 2}, seconds(10)};
  const Contents read = Read(windows);
  EXPECT_EQ(Within(read, windows), Within(written_, windows));
  EXPECT_LE(read.at(LabelsOf(kChild, 0)).size(), windows.ends.count * codec::kMaxBlockRows);
}

TEST_F(StoreSourceTest, ShowsOnlyTheChildThatItIsConfinedTo) {
  Write(kChild, 0, ValueKind::kFloat, {kStart});
  Write("other", 0, ValueKind::kFloat, {kStart});
  const Labels own = LabelsOf("other", 0);
  EXPECT_EQ(Read({{kStart}, seconds(1)}, "other"), (Contents{{own, written_[own]}}));
}

TEST_F(StoreSourceTest, AsksForRoomAsASelectionGrowsAndStopsWhenRefused) {
  constexpr int kSeries = 10000;
  rig_.Add({.metrics = kSeries / 2});
  StoreSource source(rig_.store(), "");
  const promql::Windows windows{{kStart + hours(1)}, hours(2)};
  size_t admitted = 0;
  absl::Status answer;
  const auto admit = [&](size_t series, size_t /*bytes*/) {
    admitted += series;
    return answer;
  };
  EXPECT_OK(source.Select({}, windows, admit).status());
  EXPECT_EQ(std::exchange(admitted, 0), kSeries);
  answer = absl::ResourceExhaustedError("no room");
  EXPECT_EQ(source.Select({}, windows, admit).status(), answer);
  EXPECT_LT(admitted, kSeries / 2);
}

}  // namespace
}  // namespace gapless::query_api
