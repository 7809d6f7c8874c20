#include "common/model/histogram.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>

#include "common/base/status.h"
#include "common/model/deletion.h"
#include "common/model/exemplar.h"
#include "common/model/write_batch.h"
#include "tests/support/payloads.h"

namespace gapless {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string FaultAfter(const std::function<void(Histogram&)>& change) {
  Histogram histogram = HistogramOf({{0, 1}, {1, 2}, {4, 3}});
  change(histogram);
  return MessageOf(histogram.Validate());
}

TEST(Histogram, NamesWhatIsWrongWithIt) {
  EXPECT_EQ(FaultAfter([](Histogram&) {}), "");
  EXPECT_THAT(FaultAfter([](Histogram& h) { h.count = 7; }), HasSubstr("count 7, but 6"));
  EXPECT_THAT(FaultAfter([](Histogram& h) { h.schema = 53; }), HasSubstr("schema 53"));
  EXPECT_THAT(FaultAfter([](Histogram& h) { h.positive.counts.pop_back(); }),
              HasSubstr("2 positive buckets, but spans for 3"));
  EXPECT_THAT(FaultAfter([](Histogram& h) { h.positive.spans[1].offset = -1; }),
              HasSubstr("backwards"));
  EXPECT_THAT(FaultAfter([](Histogram& h) { h.positive.spans[1].offset = INT32_MAX; }),
              HasSubstr("too large"));
  EXPECT_THAT(FaultAfter([](Histogram& h) { h.positive.counts[0] = UINT64_MAX; }),
              HasSubstr("negative count"));
  EXPECT_THAT(FaultAfter([](Histogram& h) { h.custom_values = {1}; }), HasSubstr("exponential"));
  EXPECT_THAT(FaultAfter([](Histogram& h) { h.positive.counts.resize(kMaxBuckets + 1); }),
              HasSubstr("limit is 2048"));
}

TEST(Histogram, MayCountNanWithoutABucket) {
  EXPECT_EQ(FaultAfter([](Histogram& h) {
              h.sum = NAN;
              h.count = 7;
            }),
            "");
}

TEST(Histogram, NeedsARisingCustomBoundForAllButItsLastBucket) {
  const auto with_bounds = [](const std::vector<double>& bounds) {
    return FaultAfter([&](Histogram& h) {
      h.schema = kCustomBucketsSchema;
      h.custom_values = bounds;
    });
  };
  EXPECT_EQ(with_bounds({-1, 0, 1, 2}), "");
  EXPECT_THAT(with_bounds({-1, 0, 1}), HasSubstr("outside its 3 custom bounds"));
  EXPECT_THAT(with_bounds({-1, 0, 0, 2}), HasSubstr("rise"));
  EXPECT_THAT(with_bounds({-1, 0, 1, HUGE_VAL}), HasSubstr("+Inf"));
}

TEST(Histogram, ReducesToTheBucketsThatContainItsOwn) {
  // Bucket N ends at base^N, so 1 and 2 make the new 1, and -1 and 0 the new 0.
  Histogram histogram = HistogramOf({{-2, 1}, {-1, 2}, {0, 4}, {1, 8}, {2, 16}, {7, 32}});
  histogram.ReduceTo(2);
  EXPECT_THAT(histogram.positive.Indexes(), ElementsAre(-1, 0, 1, 4));
  EXPECT_THAT(histogram.positive.counts, ElementsAre(1, 6, 24, 32));
  EXPECT_EQ(histogram.Validate(), absl::OkStatus());
}

TEST(Payloads, CopiesDoNotSeeEachOthersAdditions) {
  Payloads first;
  const uint64_t shared = first.Add(NumberedPayload(ValueKind::kHistogram, 1));
  Payloads second = first;
  const uint64_t own = second.Add(NumberedPayload(ValueKind::kHistogram, 2));
  EXPECT_EQ(second.Find(shared), NumberedPayload(ValueKind::kHistogram, 1));
  EXPECT_EQ(first.Find(own), "");
  first.Add(second, own);
  EXPECT_EQ(first.Find(own), NumberedPayload(ValueKind::kHistogram, 2));
}

TEST(Payloads, ASliceKeepsOnlyItsOwn) {
  Column column;
  for (const int number : {1, 2}) {
    const uint64_t key = column.payloads.Add(NumberedPayload(ValueKind::kHistogram, number));
    column.points.push_back({FromUnixMillis(number), key});
  }
  const Payloads kept = Slice({column}, {FromUnixMillis(1), FromUnixMillis(2)}).at(0).payloads;
  EXPECT_EQ(kept.Find(column.points[0].bits), "");
  EXPECT_EQ(kept.Find(column.points[1].bits), NumberedPayload(ValueKind::kHistogram, 2));
}

TEST(WriteBatch, JoinsTheExemplarsOfOneMoment) {
  WriteBatch batch;
  const Time time = FromUnixMillis(5);
  for (const uint64_t bits : {1, 2, 1}) ASSERT_TRUE(batch.AddExemplar(0, time, {{}, bits}).ok());
  ASSERT_EQ(batch.samples.size(), 1);
  EXPECT_THAT(ExemplarsIn(batch.payloads.Find(batch.samples[0].point.bits)),
              ElementsAre(Exemplar{{}, 1}, Exemplar{{}, 2}));
  for (uint64_t bits = 3; bits <= kMaxExemplarsAtOnce; ++bits) {
    ASSERT_TRUE(batch.AddExemplar(0, time, {{}, bits}).ok());
  }
  EXPECT_THAT(MessageOf(batch.AddExemplar(0, time, {{}, 99})), HasSubstr("more than 16"));
  EXPECT_EQ(batch.samples.size(), 1);
}

TEST(SeriesName, KeepsItsKindOutOfSightAndOutOfReach) {
  std::vector<std::string> names;
  for (size_t i = 1; i < kMaxLabels; ++i) names.push_back("l" + std::to_string(i));
  std::vector<Label> labels{{kNameLabel, "m"}};
  for (const std::string& name : names) labels.push_back({name, "v"});
  const SeriesName floats = SeriesName::From(labels, "edge").value();
  const SeriesName histograms = floats.As(ValueKind::kHistogram);
  EXPECT_EQ(KindOf(histograms.dimension), ValueKind::kHistogram);
  EXPECT_EQ(KindOf(StandInFor(histograms.dimension)), ValueKind::kHistogram);
  EXPECT_EQ(histograms.As(ValueKind::kFloat), floats);
  EXPECT_EQ(OutgoingLabels(histograms.chart, histograms.dimension, "edge"),
            OutgoingLabels(floats.chart, floats.dimension, "edge"));
  EXPECT_TRUE(Labels::FromPacked(histograms.dimension.packed()).ok());

  std::array forged{Label{kNameLabel, "m"}, Label{kKindLabel, "histogram"}};
  EXPECT_THAT(MessageOf(SeriesName::From(forged, "edge").status()), HasSubstr("reserved"));
}

}  // namespace
}  // namespace gapless
