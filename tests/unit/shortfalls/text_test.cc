#include "common/model/listed_values.h"
#include "common/query_api/selector_bounds.h"
#include "tests/unit/shortfalls/fleet_rig.h"

namespace gapless::query_api {
namespace {

TEST(ShortfallText, NamesTheChildTheSpanAndTheReason) {
  ShortfallTally tally;
  tally.Add({Lack::Kind::kAway}, "line\nbreak", {kDawn, kDawn + seconds(1)});
  tally.Add(Lack::Of(GapReason::kEvicted), "edge", {kDawn, kDawn + seconds(1)});
  tally.Add(Lack::Of(GapReason::kEvicted), "edge", {kDawn + hours(1), kDawn + hours(2)});
  EXPECT_THAT(
      WarningsOf(tally.List()),
      testing::ElementsAre(
          R"(incomplete: samples of child "edge" in 2 spans from 2027-01-15T08:00:00.000Z to )"
          "2027-01-15T10:00:00.000Z are lost: --max-disk removed it",
          testing::StartsWith(R"(incomplete: samples of child "line\nbreak" from )")));
}

TEST(ShortfallText, IsBoundedForALargeFleetAndHidesNoTime) {
  constexpr int kChildren = 5000;
  ShortfallTally tally;
  const auto span_of = [](int child) {
    return TimeRange{kDawn + minutes(child), kDawn + minutes(child) + seconds(1)};
  };
  for (int child = 0; child < kChildren; ++child) {
    tally.Add(Lack::Of(GapReason::kBacklog), std::to_string(child) + std::string(240, 'x'),
              span_of(child));
  }
  const std::vector<Shortfall> list = tally.List();
  ASSERT_EQ(list.size(), 1);
  EXPECT_EQ(list[0].spans.size(), ShortfallTally::kMaxSpans);
  EXPECT_THAT(list[0].ToText(), testing::HasSubstr(" and 4990 more in 32 spans "));
  EXPECT_LT(list[0].ToText().size(), 3000);
  for (int child = 0; child < kChildren; ++child) {
    ASSERT_TRUE(std::ranges::any_of(list[0].spans,
                                    [&](TimeRange span) { return span.Contains(span_of(child)); }));
  }
}

TEST(SelectorBounds, ListsOnlyPlainAlternatives) {
  const auto listed = [](const std::string& pattern) {
    const std::vector<Matcher> matchers{{"child", MatchOperator::kRegex, pattern}};
    return ListedValues(matchers, "child");
  };
  EXPECT_THAT(listed(R"((db\.1|web-2))"), testing::Optional(testing::ElementsAre("db.1", "web-2")));
  EXPECT_THAT(listed("(?:a)"), testing::Optional(testing::ElementsAre("a")));
  for (const std::string pattern : {"db.1", "(a)|(b)", "(?i)a", "(?i:a)", R"(a\d)", "a+", "[ab]"})
    EXPECT_EQ(listed(pattern), std::nullopt) << pattern;
}

TEST(SelectorBounds, ImpliesOnlyWhatTheTextProves) {
  const auto implies = [](std::string_view narrow, std::string_view wide) {
    return Implies(ParseMatchers(narrow).value(), ParseMatchers(wide).value());
  };
  EXPECT_TRUE(implies(R"(rpm{job="engine"})", R"({job="engine"})"));
  EXPECT_TRUE(implies(R"(rpm{job=~"e1|e2"})", R"(rpm{job=~"e.",job!="e3"})"));
  EXPECT_TRUE(implies(R"(rpm{job=~"e.*"})", R"({job=~"e.*"})"));
  EXPECT_FALSE(implies("rpm", R"({job="engine"})"));
  EXPECT_FALSE(implies(R"({job=~"engine|cabin"})", R"({job="engine"})"));
  EXPECT_FALSE(implies(R"({job="engine"})", R"(rpm{job="engine"})"));
}

}  // namespace
}  // namespace gapless::query_api
