#include "common/coverage/spans.h"

#include "tests/unit/coverage/coverage_rig.h"

namespace gapless::coverage {
namespace {

TEST_F(CoverageTest, TheFactsOfAChildExplainWhereAChartHasNoSamples) {
  const Cause off{State::kSilent, Reason::kChildOff};
  const Cause deleted{State::kRemoved, Reason::kDeleted};
  const Cause retired{State::kNotCollected, Reason::kRetired};
  ChildFacts child{.range = Range({}, hours(20)), .heard_until = kStart + hours(10)};
  child.causes.Set(Range(hours(1) + seconds(20), hours(2) - seconds(20)), off);
  child.causes.Set(Range(hours(3), hours(4)), off);
  child.causes.Set(Range(hours(6), hours(7) - seconds(20)), deleted);
  child.causes.Set({kStart + hours(10), kAllTime.before}, retired);
  Runs runs(child.range);
  for (const auto& [first, last] : {std::pair(0, 1), {2, 5}, {7, 10}}) {
    runs.Add({kStart + hours(first), kStart + hours(last), minutes(1), minutes(1)});
  }
  const auto no_outages = [](TimeRange /*range*/) { return std::span<const TimeRange>(); };
  EXPECT_THAT(SpansOf(runs, {}, child, no_outages).value(),
              testing::ElementsAre(Between(hours(1), hours(2), off),
                                   Span{Range(hours(5), hours(6)), kSilence},
                                   Span{Range(hours(6), hours(7) - seconds(20)), deleted},
                                   Span{Range(hours(10), hours(20)), retired}));
}

}  // namespace
}  // namespace gapless::coverage
