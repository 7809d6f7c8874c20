#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "common/base/read_file.h"
#include "common/base/units.h"
#include "tests/support/promql/pinned_query.h"
#include "tests/support/promql/runner.h"

namespace gapless::promql::script {
namespace {

TEST(Scripts, AllPass) {
  size_t cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/unit/promql/scripts")) {
    const std::string path = entry.path();
    const auto text = ReadFile(path, path, kMiB);
    ASSERT_TRUE(text.ok()) << text.status();
    const auto outcomes = RunScript(*text);
    ASSERT_TRUE(outcomes.ok()) << path << ":" << outcomes.status().message();
    for (const auto& [line, query, verdict, detail] : *outcomes) {
      EXPECT_TRUE(verdict == Verdict::kPassed) << path << ":" << line << ": " << query << "\n"
                                               << detail;
    }
    cases += outcomes->size();
  }
  EXPECT_GT(cases, 150);
}

Verdict VerdictOn(const std::string& eval) {
  const auto outcomes = RunScript(
      "load 1m\n a{n=\"1\"} 1 2\n a{n=\"2\"} 3 4\n h {{count:2 sum:3 buckets:[2]}}\n\n" + eval);
  EXPECT_TRUE(outcomes.ok()) << eval << outcomes.status();
  return outcomes.ok() ? outcomes->at(0).verdict : Verdict::kPassed;
}

TEST(Runner, FailsEachKindOfWrongExpectation) {
  for (const char* eval : {
           "eval instant at 0 sum(a)\n {} 4.00001",
           "eval instant at 0 sum(a)\n {} NaN",
           "eval instant at 0 sum(a)\n a 4",
           "eval instant at 0 sum(a)\n 4",
           "eval instant at 0 sum(a)",
           "eval instant at 0 sum(a)\n {} 4\n {n=\"1\"} 4",
           "eval instant at 0 sum(a)\n expect fail",
           "eval instant at 0 sum(a)\n expect warn\n {} 4",
           "eval_info instant at 0 sum(a)\n {} 4",
           "eval instant at 0 quantile(2, a)\n expect no_warn\n {} Inf",
           "eval instant at 0 quantile(2, a)\n expect warn msg: quantile\n {} Inf",
           "eval instant at 0 a + on () a\n expect fail regex: something else",
           "eval instant at 0 a + on () a",
           "eval instant at 0 sort_desc(a)\n expect ordered\n a{n=\"1\"} 1\n a{n=\"2\"} 3",
           "eval range from 0 to 1m step 1m sum(a)\n {} 4",
           "eval range from 0 to 1m step 1m sum(a)\n {} _ 4 6",
           "eval instant at 0 h\n h 0",
           "eval instant at 0 h\n h {{count:2 sum:3 offset:1 buckets:[2]}}",
           "eval instant at 0 h\n h {{count:2 sum:3 buckets:[2] counter_reset_hint:gauge}}",
           "eval instant at 0 \"a\"\n expect string \"b\"",
       }) {
    EXPECT_EQ(VerdictOn(eval), Verdict::kFailed) << eval;
  }
  EXPECT_EQ(VerdictOn("eval instant at 0 sum(a)\n {} 4.000001"), Verdict::kPassed);
}

TEST(Runner, DoesNotTakeARefusalForTheExpectedError) {
  EXPECT_EQ(VerdictOn("eval instant at 0 limitk(NaN, a)\n expect fail"), Verdict::kLeftOut);
}

TEST(Runner, NamesTheLineThatItCannotRead) {
  EXPECT_THAT(std::string(RunScript("load 1m\n a 1\n a 1+2").status().message()),
              testing::StartsWith("3: expected x and a count"));
}

TEST(Runner, PinsSelectorsAndOutermostSubqueries) {
  EXPECT_EQ(
      PinnedQuery("sum by (a) (b{c=\"}\"}[1m] offset 1m) or on (d) f(e + g)[5m:] + h @ 1",
                  FromUnixMillis(2500)),
      "sum by (a) (b{c=\"}\"}[1m] @ 2.500  offset 1m) or on (d) f(e + g)[5m:] @ 2.500  + h @ 1");
}

}  // namespace
}  // namespace gapless::promql::script
