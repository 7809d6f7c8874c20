#include "common/model/retention.h"

#include <gtest/gtest.h>

#include <array>

#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless {
namespace {

using namespace std::chrono_literals;

RetentionPolicy Policy(Millis usual, const std::vector<std::string>& rules = {}) {
  RetentionPolicy policy{usual};
  for (const std::string& rule : rules) policy.rules.push_back(RetentionRule::Parse(rule).value());
  return policy;
}

Millis KeptFor(const Retention& retention, std::string_view metric, std::string_view room) {
  std::array<Label, 2> labels{{{kNameLabel, metric}, {"room", room}}};
  const SeriesName name = SeriesName::From(labels, "edge").value();
  return retention.Of("edge", name.chart, name.dimension);
}

TEST(RetentionRule, SplitsAtTheLastEqualsSign) {
  const RetentionRule rule = RetentionRule::Parse(R"( power{room="a=b}", x=~"1|2"} = 2h )").value();
  EXPECT_EQ(rule.text, R"(power{room="a=b}", x=~"1|2"})");
  EXPECT_EQ(rule.duration, 2h);
}

TEST(RetentionRule, NamesWhatIsWrong) {
  for (const auto& [text, cause] :
       std::vector<std::pair<std::string, std::string>>{{"power", "has no duration"},
                                                        {R"({job="meter"})", "has no duration"},
                                                        {"power=5", "is no retention"},
                                                        {"power=", "is no retention"},
                                                        {"power=10ms", "is no retention"},
                                                        {"{}=5d", "no matcher"}}) {
    EXPECT_NE(MessageOf(RetentionRule::Parse(text).status()).find(cause), std::string::npos)
        << text << ": " << RetentionRule::Parse(text).status();
  }
}

TEST(Retention, TheFirstRuleThatMatchesHolds) {
  const Retention retention(
      {Policy(2h, {R"({room="lab"}=1h)", "power=0", R"({child="other"}=9h)"})});
  EXPECT_EQ(KeptFor(retention, "power", "lab"), 1h);
  EXPECT_EQ(KeptFor(retention, "power", "hall"), 0h);
  EXPECT_EQ(KeptFor(retention, "heat", "hall"), 2h);
}

TEST(Retention, AnyChangeThatCouldKeepLessCountsAsLowering) {
  const RetentionPolicy old = Policy(2h, {"power=9h", R"({room="lab"}=1h)"});
  EXPECT_FALSE(old.MayKeepLess(old));
  EXPECT_FALSE(Policy(3h, {"power=10h", R"({room="lab"}=2h)"}).MayKeepLess(old));
  EXPECT_FALSE(Policy(9h).MayKeepLess(old));
  EXPECT_TRUE(Policy(2h, {"power=8h", R"({room="lab"}=1h)"}).MayKeepLess(old));
  EXPECT_TRUE(Policy(2h, {"powr=9h", R"({room="lab"}=1h)"}).MayKeepLess(old));
  EXPECT_TRUE(Policy(2h, {R"({room="lab"}=1h)", "power=9h"}).MayKeepLess(old));
  EXPECT_TRUE(Policy(2h).MayKeepLess(old));
}

TEST(Retention, WhileALoweringWaitsEachSeriesHasTheLonger) {
  const Retention both = Retention({Policy(2h, {"power=9h"})}).With(Policy(1h, {"heat=5h"}));
  EXPECT_EQ(KeptFor(both, "power", "lab"), 9h);
  EXPECT_EQ(KeptFor(both, "heat", "lab"), 5h);
  EXPECT_EQ(KeptFor(both, "light", "lab"), 2h);
}

}  // namespace
}  // namespace gapless
