#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "parent-svc/status_page/coverage.h"
#include "parent-svc/status_page/span_set.h"

namespace gapless::status_page {
namespace {

TimeRange Between(int64_t after, int64_t before) {
  return {FromUnixMillis(after), FromUnixMillis(before)};
}

TEST(SpanSetTest, JoinsWhatOverlapsOrTouches) {
  SpanSet set;
  for (const TimeRange span : {Between(5000, 6000), Between(0, 1000), Between(1000, 2500),
                               Between(500, 600), Between(9, 9)}) {
    set.Add(span);
  }
  EXPECT_EQ(set.Spans(), (std::vector{Between(0, 2500), Between(5000, 6000)}));
  EXPECT_EQ(set.Seconds(), 3.5);
}

TEST(SpanSetTest, StaysSmallAndHidesNoSpan) {
  std::mt19937_64 random(1);
  SpanSet set;
  std::vector<TimeRange> added;
  for (int i = 0; i < 5000; ++i) {
    const auto after = static_cast<int64_t>(random() % 1'000'000 + i % 2 * 1'000'000'000);
    set.Add(added.emplace_back(Between(after, after + 1)));
  }
  const std::vector<TimeRange> spans = set.Spans();
  EXPECT_LE(spans.size(), SpanSet::kMaxSpans);
  EXPECT_LT(set.Seconds(), 2000) << "the widest hole stays";
  for (const TimeRange span : added) {
    ASSERT_TRUE(std::ranges::any_of(spans, [&](TimeRange kept) { return kept.Contains(span); }));
  }
}

TEST(CoverageTest, AgreesWithCountingEachMillisecond) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 300; ++round) {
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    const int64_t length = 1 + below(90);
    const int64_t asked = 1 + below(40);
    Coverage coverage(Between(10, 10 + length), asked);
    std::vector<TimeRange> spans;
    for (int64_t i = below(6); i > 0; --i) {
      coverage.Add(spans.emplace_back(Between(below(110), below(110))));
    }

    const int64_t columns = std::min(asked, length);
    std::vector<float> covered(columns);
    std::vector<float> widths(columns);
    for (int64_t offset = 0; offset < length; ++offset) {
      ++widths[offset * columns / length];
      for (const TimeRange span : spans) {
        covered[offset * columns / length] += span.Contains(FromUnixMillis(11 + offset)) ? 1 : 0;
      }
    }
    for (int64_t i = 0; i < columns; ++i) covered[i] /= widths[i];
    ASSERT_EQ(coverage.Depths(), covered);
  }
}

TEST(CoverageTest, OneMillisecondShowsInAllOfTime) {
  Coverage coverage(kAllTime, 1000);
  coverage.Add({kAllTime.before - Millis(1), kAllTime.before});
  const std::vector<float> depths = coverage.Depths();
  EXPECT_GT(depths.back(), 0);
  EXPECT_EQ(std::ranges::count(depths, 0), 999);
}

}  // namespace
}  // namespace gapless::status_page
