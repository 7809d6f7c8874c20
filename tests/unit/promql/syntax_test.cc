#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/promql/engine.h"

namespace gapless::promql {
namespace {

struct Faulty {
  std::string query;
  std::string words;
};

void ExpectFaults(absl::StatusCode code, const std::vector<Faulty>& cases) {
  for (const auto& [query, words] : cases) {
    const absl::Status status = Query::Parse(query, Timing::At(Time())).status();
    EXPECT_EQ(status.code(), code) << query;
    EXPECT_THAT(MessageOf(status), testing::HasSubstr(words)) << query;
  }
}

TEST(Syntax, AFaultIsNamedWithItsPlace) {
  ExpectFaults(absl::StatusCode::kInvalidArgument,
               {
                   {" # only a comment", "no expression"},
                   {"a +", "1:4: parse error: expected an expression"},
                   {"a +\n  nope(a)", "2:3: parse error: unknown function with name \"nope\""},
                   {"a b", "expected an operator or the end"},
                   {"(a", "expected )"},
                   {"abs(a,)", "expected an expression"},
                   {"\"open", "closing quote"},
                   {"\"\\d\"", "known escape"},
                   {"a{b=\"\xff\"}", "not valid UTF-8"},
                   {"1.2.3", "a number"},
                   {"1e999", "a number"},
                   {"a[1m1h]", "a duration"},
                   {"a{b=c}", "a value in quotes"},
                   {"a{b=~\"(\"}", "regular expression"},
                   {"{b=~\".*\"}", "at least one non-empty matcher"},
                   {"a{__name__=\"b\"}", "must not be set twice"},
                   {"sum by (a b) (c)", "a comma or )"},
                   {"sum by (\"\") (c)", "invalid label name"},
               });
}

TEST(Syntax, ACommentEndsWithEachKindOfLine) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const auto query = Query::Parse("1 # one" + end + "+ a", Timing::At(Time()));
    EXPECT_EQ(query.value().type(), ValueType::kVector);
  }
}

TEST(Syntax, ModifiersHaveTheirPlaces) {
  ExpectFaults(absl::StatusCode::kInvalidArgument,
               {
                   {"abs(a)[1m]", "ranges only allowed for vector selectors"},
                   {"(a)[1m]", "ranges only allowed for vector selectors"},
                   {"a[1m][1m]", "ranges only allowed for vector selectors"},
                   {"a offset 1m [1m]", "before range"},
                   {"(a) offset 1m", "must be preceded by"},
                   {"sum(a) @ 1", "must be preceded by"},
                   {"a offset 1m offset 1m", "multiple times"},
                   {"a @ 1 @ 1", "multiple times"},
                   {"a @ Inf", "out of bounds"},
                   {"a[0s]", "greater than 0"},
                   {"a[1m:-1s]", "greater than 0"},
                   {"a[1m / 0]", "division by zero"},
                   {"a[1e30]", "out of range"},
                   {"a offset NaN", "NaN"},
                   {"a + bool b", "only be used on comparison"},
                   {"a + group_left b", "must follow on or ignoring"},
                   {"a + on (x) 1", "only allowed between instant vectors"},
                   {"a and on (x) group_left b", "no grouping allowed"},
                   {"a + on (x) group_left (x) b", "must not occur in ON and GROUP"},
               });
}

TEST(Syntax, TypesAreChecked) {
  ExpectFaults(absl::StatusCode::kInvalidArgument,
               {
                   {"rate(a)", "expected type range vector"},
                   {"abs(1)", "expected type instant vector"},
                   {"time(a)", "expected 0 argument(s)"},
                   {"round()", "at least 1 argument(s)"},
                   {"round(a, 1, 2)", "at most 2 argument(s)"},
                   {"label_join(a, \"b\", \"c\", 1)", "expected type string"},
                   {"sum()", "no arguments"},
                   {"topk(a)", "wrong number of arguments"},
                   {"count_values(1, a)", "expected type string"},
                   {"1 < 2", "must use BOOL"},
                   {"a or 1", "not allowed in binary scalar"},
                   {"1 </ 2", "not allowed for Scalar"},
                   {"a[1m] + 1", "only scalar and instant vector"},
                   {"-\"a\"", "unary expression"},
                   {"time()[1m:]", "subquery is only allowed on instant vector"},
               });
}

TEST(Syntax, WhatIsExperimentalIsRefusedByName) {
  std::vector<Faulty> cases = {
      {"rate(a[1m] anchored)", "\"anchored\""},
      {"a smoothed", "\"smoothed\""},
      {"a + fill(0) b", "\"fill\""},
      {"a + on (x) fill_left(0) b", "\"fill_left\""},
      {"a + fill_right(0) b", "\"fill_right\""},
      {"limitk by (x) (1, a)", "\"limitk\""},
  };
  for (const std::string name :
       {"double_exponential_smoothing", "end", "histogram_quantiles", "info", "limit_ratio",
        "mad_over_time", "max_of", "min_of", "range", "sort_by_label", "sort_by_label_desc",
        "start", "start_timestamp", "step", "ts_of_first_over_time", "ts_of_last_over_time",
        "ts_of_max_over_time", "ts_of_min_over_time"}) {
    cases.push_back({"1 + " + name + "(a)", "\"" + name + "\" is experimental"});
  }
  ExpectFaults(absl::StatusCode::kUnimplemented, cases);
}

TEST(Syntax, MostKeywordsAreAlsoNames) {
  for (const char* query : {"sum", "sum + offset", "info / start", "a + fill", "smoothed",
                            "sum by (on, bool) (a)", "a:b{by=\"1\"}[1m:]"}) {
    EXPECT_EQ(Query::Parse(query, Timing::At(Time())).status(), absl::OkStatus()) << query;
  }
}

TEST(Syntax, ARangeQueryNeedsAValueAtEachStep) {
  const Time later(Millis(10));
  EXPECT_TRUE(Query::Parse("1", {Time(), later, Millis(1)}).ok());
  for (const char* query : {"a[1m]", "a[1m:]", "\"a\""}) {
    EXPECT_THAT(MessageOf(Query::Parse(query, {Time(), later, Millis(1)}).status()),
                testing::HasSubstr("for range query"));
  }
  for (const Timing& timing : {Timing{later, Time(), Millis(1)}, Timing{Time(), later},
                               Timing{Time(), later, Millis(-1)}, Timing{.lookback = Millis(0)}}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Query::Parse("1", timing).status()));
  }
}

}  // namespace
}  // namespace gapless::promql
