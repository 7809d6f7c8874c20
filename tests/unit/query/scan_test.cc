#include "common/query/scan.h"

#include <gtest/gtest.h>
#include <snappy.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "common/query/series_scan.h"
#include "common/query/snappy_rope.h"
#include "tests/support/cluster/cluster.h"

namespace gapless::query {
namespace {

constexpr Time kStart = FromUnixMillis(1'700'000'000'000);

Datum ToDatum(std::span<const Label> labels, Point point) {
  const auto value = [&](std::string_view name) {
    return std::string(std::ranges::find(labels, name, &Label::name)->value);
  };
  return {value("__name__"), std::stoi(value("n")), point.time, point.bits};
}

ReadAccount AmpleAccount() {
  static ReadMemory memory({.one_read = SIZE_MAX / 2});
  return ReadAccount(memory);
}

// Values that do not compress, so that a scan takes many turns at the lock.
class ScanTest : public testing::Test {
 protected:
  ScanTest() {
    machine_.Start();
    std::mt19937_64 random(1);
    for (int row = 1; row <= 900; ++row) {
      for (int i = 0; i < 140; ++i) {
        data_.push_back(
            {i < 70 ? "b" : "a", i % 70, kStart + row * std::chrono::seconds(20), random()});
      }
    }
    EXPECT_TRUE(machine_.Write(data_).ok());
    std::ranges::sort(data_);
  }

  Cluster cluster_;
  Machine& machine_ = cluster_.Add("edge");
  std::vector<Datum> data_;
};

TEST(Query, SharesOneBudgetAmongTheRegularExpressionsOfAllSelectors) {
  const std::string large = R"({a=~"\\pL{100}"})";
  Query query;
  EXPECT_TRUE(query.SetSelectors(std::vector(1, large)).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(query.SetSelectors(std::vector(kMaxSelectors, large))));
  EXPECT_TRUE(query.SetSelectors(std::vector<std::string>(kMaxSelectors, R"({a=~"x.*|y"})")).ok());
}

TEST(SeriesScan, ChoosesEachSeriesOnceOverManyTurnsAtTheLock) {
  Cluster cluster;
  Machine& machine = cluster.Add("edge");
  machine.Start();
  std::vector<Datum> data(2 * store::PartCursor::kCostPerTurn + 1);
  for (size_t i = 0; i < data.size(); ++i) {
    data[i] = {absl::StrCat("m", i / 3), static_cast<int>(i % 3), kStart, i};
  }
  ASSERT_TRUE(machine.Write(data).ok());
  SeriesScan scan = SeriesScan::Start(machine.store(), {}, AmpleAccount()).value();
  std::vector<Datum> seen;
  while (const auto piece = scan.Next().value()) {
    seen.push_back(ToDatum(piece->labels, piece->points.at(0)));
  }
  std::ranges::sort(data);
  EXPECT_EQ(seen, data);
}

TEST_F(ScanTest, SeesEachSampleOnceWhileTheStoreIsSealedAndWritten) {
  Scan scan(machine_.store(), {});
  std::vector<Datum> seen;
  for (int step = 1; const auto rows = scan.Next().value(); ++step) {
    for (const auto& [dimension, points, payloads] : rows->columns) {
      for (const Point point : points) {
        if (point.bits != 0) seen.push_back(ToDatum(rows->names->LabelsOf(dimension), point));
      }
    }
    const std::vector<Datum> added{{"a", 1, kStart + Millis(step), 0},
                                   {"a", 1, kStart + step * std::chrono::hours(9), 0}};
    ASSERT_TRUE(machine_.Write(added).ok() && machine_.Seal("edge").ok());
  }
  std::ranges::sort(seen);
  EXPECT_EQ(seen, data_);
}

TEST_F(ScanTest, BySeriesGoesInOrderOfLabelsAcrossParts) {
  Query query{.range = {kStart + std::chrono::minutes(1), kStart + std::chrono::hours(4)}};
  ASSERT_TRUE(query.SetSelectors(std::vector<std::string>{R"({n=~".*[05]",absent=""})"}).ok());
  SeriesScan scan = SeriesScan::Start(machine_.store(), query, AmpleAccount()).value();
  const size_t bound = scan.BoundSeriesWeight().value();
  std::vector<Datum> seen;
  size_t series = 0;
  while (const auto piece = scan.Next().value()) {
    series += piece->starts_series ? 1 : 0;
    for (const Point point : piece->points) seen.push_back(ToDatum(piece->labels, point));
  }
  std::erase_if(data_, [&](const Datum& datum) {
    return datum.number % 5 != 0 || !query.range.Contains(datum.time);
  });
  std::ranges::stable_sort(data_, {}, [](const Datum& datum) {
    return std::pair(datum.metric, std::to_string(datum.number));
  });
  EXPECT_EQ(series, 28);
  EXPECT_GE(bound, seen.size() / series);
  EXPECT_LE(bound, 2 * 900);
  EXPECT_EQ(seen, data_);
}

TEST(SnappyRope, IsOneBlockThatSnappyReads) {
  const std::string large(200'000, 'x');
  SnappyRope inner;
  inner.Append(large);
  inner.Append("end");
  SnappyRope outer;
  outer.Append("start");
  outer.AppendField(1, std::move(inner));

  std::string block;
  for (const std::string& piece : std::move(outer).Finish()) block += piece;
  std::string bytes;
  ASSERT_TRUE(snappy::Uncompress(block.data(), block.size(), &bytes));
  EXPECT_EQ(bytes, "start\x0a\xc3\x9a\x0c" + large + "end");
}

}  // namespace
}  // namespace gapless::query
