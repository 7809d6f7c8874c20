// Compares surveys of seeded stores with a model that looks at every sample.

#include <random>
#include <set>

#include "tests/unit/coverage/coverage_rig.h"

namespace gapless::coverage {
namespace {

class CoverageModel : public CoverageTest, public testing::WithParamInterface<int> {
 protected:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  Millis Within(Millis limit) { return Millis(Below(limit.count())); }

  // Bursts in any order, some sealed and some not, of series that come and go.
  void Fill() {
    const std::array<Millis, 4> intervals{seconds(1), seconds(15), hours(1), days(1)};
    interval_ = intervals.at(Below(4));
    const int64_t series = std::array{1, 3, 150}.at(Below(3));
    for (int burst = 0; burst < 90; ++burst) {
      const Millis first = interval_ * Below(kLength);
      const int64_t rows = Below(12) == 0 ? Below(kLength / 2) : Below(30);
      Times times = Every(interval_, first, first + interval_ * rows);
      if (Below(3) == 0) {
        for (Millis& time : times) time += Within(interval_ / 3);
      }
      const int64_t lowest = Below(series);
      for (int64_t i = lowest, end = std::min(series, lowest + 1 + Below(3)); i < end; ++i) {
        Write("m", static_cast<int>(i), times, Below(9) == 0 ? kStaleMarkerBits : ToBits(1));
        for (const Millis time : times) written_[static_cast<int>(i)].insert(kStart + time);
      }
      if (Below(15) == 0) rig_.Seal();
    }
    if (Below(2) == 0) {
      const Millis after = Within(interval_ * kLength);
      gap_ = Range(after, after + interval_ * (1 + Below(200)));
      AddGap("m", gap_, GapReason::kOperator);
    }
  }

  std::vector<Span> ExpectedSpans(const std::set<Time>& times, TimeRange range,
                                  Millis max_interval) const {
    const TimeRange life = TimeRange::Closed(*times.begin(), *times.rbegin()).Hull(gap_);
    Causes spans;
    const auto add = [&](TimeRange empty) {
      std::vector<TimeRange> pieces{empty};
      if (!gap_.empty()) {
        pieces = {empty.Intersect({kAllTime.after, gap_.after}),
                  empty.Intersect({gap_.before, kAllTime.before})};
      }
      for (const TimeRange piece : pieces) {
        if (piece.length() < max_interval) continue;
        spans.Set(piece, life.Contains(piece) ? kSilence : kNotCollected);
      }
    };
    Time last = std::min(range.after, *times.begin());
    for (const Time time : times) add({std::exchange(last, time), time - Millis(1)});
    add({last, range.before});
    spans.Set(gap_, Cause::Of(GapReason::kOperator));
    return spans.Within(range);
  }

  static constexpr int64_t kLength = 12'000;  // In intervals.
  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  Millis interval_{0};
  std::map<int, std::set<Time>> written_;
  TimeRange gap_;
};

TEST_P(CoverageModel, CountsAndSpansAreThoseOfEverySample) {
  Fill();
  now_ = kStart + 3 * kLength * interval_;
  for (int round = 0; round < 25; ++round) {
    const Millis after = Within(interval_ * kLength) - interval_ * 100;
    const TimeRange range =
        Range(after, after + Millis(1) + Within(interval_ * (Below(3) == 0 ? 20 : kLength)));
    const Millis max_interval = interval_ * std::array{13, 20, 300, 5000}.at(Below(4)) / 10;
    const int one = std::next(written_.begin(), Below(std::ssize(written_)))->first;
    const int64_t choice = Below(written_.size() > 1 ? 3 : 2);
    const std::string label = "\"" + std::to_string(one) + "\"}";
    const std::string selector =
        std::array<std::string, 3>{"m", "{dimension=" + label, "m{dimension!=" + label}.at(choice);
    SCOPED_TRACE(testing::Message() << "round " << round << ", " << selector);

    std::set<Time> times;
    uint64_t samples = 0;
    for (const auto& [dimension, own] : written_) {
      if (choice != 0 && (dimension == one) != (choice == 1)) continue;
      times.insert(own.begin(), own.end());
      samples += std::ranges::count_if(own, [&](Time time) { return range.Contains(time); });
    }
    const ChartCoverage chart = Ask(range, max_interval, {selector})["m"];
    ASSERT_EQ(chart.samples, samples);
    ASSERT_EQ(chart.spans, ExpectedSpans(times, range, max_interval));

    const ChartCoverage by_cadence = Ask(range, {}, {selector})["m"];
    ASSERT_EQ(by_cadence.samples, samples);
    for (const auto& [span, cause] : by_cadence.spans) {
      const auto next = times.upper_bound(span.after);
      ASSERT_TRUE(!cause.is_absence() || next == times.end() || *next > span.before);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, CoverageModel, testing::Range(1, 41));

}  // namespace
}  // namespace gapless::coverage
