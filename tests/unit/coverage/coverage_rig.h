#pragma once

#include <gmock/gmock.h>

#include <array>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "common/coverage/survey.h"
#include "tests/support/parts.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless {

inline void PrintTo(const coverage::Span& span, std::ostream* out) {
  *out << "(" << (span.range.after - kStart).count() << ", " << (span.range.before - kStart).count()
       << "] in state " << int{Raw(span.value.state)} << ": " << coverage::Explain(span.value);
}

}  // namespace gapless

namespace gapless::coverage {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

inline constexpr Cause kSilence{State::kSilent};
inline constexpr Cause kNotCollected{State::kNotCollected};

// Times are counted from kStart.
class CoverageTest : public testing::Test {
 protected:
  using Times = std::vector<Millis>;
  // By metric name, which is empty for the child's own entry.
  using Charts = std::map<std::string, ChartCoverage>;

  static Times Every(Millis interval, Millis first, Millis last) {
    Times times;
    for (Millis time = first; time <= last; time += interval) times.push_back(time);
    return times;
  }

  static TimeRange Range(Millis after, Millis before) { return {kStart + after, kStart + before}; }

  // The span between two samples.
  static Span Between(Millis last, Millis next, Cause cause = kSilence) {
    return {Range(last, next - Millis(1)), cause};
  }

  void Write(const std::string& metric, int dimension, const Times& times,
             uint64_t bits = ToBits(1), const std::string& job = "node") {
    const std::string number = std::to_string(dimension);
    std::array<Label, 3> labels{{{kNameLabel, metric}, {kJobLabel, job}, {"dimension", number}}};
    WriteBatch batch;
    batch.series.push_back(SeriesName::From(labels, kChild).value());
    for (const Millis time : times) batch.samples.push_back({0, {kStart + time, bits}});
    ASSERT_OK(rig_.Write(batch).status());
  }

  void AddGap(const std::string& metric, TimeRange range, GapReason reason) {
    rig_.With(kChild, [&](store::ChildStore& child) {
      for (store::Part* part : PartsOf(child)) {
        if (part->chart().labels.Get(kNameLabel) != metric) continue;
        child.EditLedger(*part, range, [&](Ledger& ledger) { ledger.MarkAbsent(range, reason); });
      }
    });
  }

  Question QuestionOf(TimeRange range, std::optional<Millis> max_interval,
                      const std::vector<std::string>& selectors) const {
    Question question{.query = {.range = range}, .max_interval = max_interval, .now = now_};
    EXPECT_OK(question.query.SetSelectors(selectors));
    return question;
  }

  Charts Ask(TimeRange range, std::optional<Millis> max_interval = {},
             const std::vector<std::string>& selectors = {}) {
    Survey survey(rig_.store(), status_, QuestionOf(range, max_interval, selectors));
    Charts charts;
    while (const auto chart = survey.Next().value()) {
      EXPECT_TRUE(charts.emplace(chart->chart.Get(kNameLabel), *chart).second);
    }
    decoded_blocks_ = survey.decoded_blocks();
    return charts;
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
  replication::NodeStatus status_;
  Time now_ = kStart + days(4000);
  uint64_t decoded_blocks_ = 0;
};

}  // namespace gapless::coverage
