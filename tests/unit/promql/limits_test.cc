#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#include "common/base/status.h"
#include "common/promql/engine.h"
#include "tests/support/promql/memory_source.h"

namespace gapless::promql {
namespace {

using absl::StatusCode;
using std::chrono::seconds;
using testing::HasSubstr;

// 100 series, each with a sample a second up to 1,000 s.
class Limits : public testing::Test {
 protected:
  Limits() {
    std::string text = "load 1s\n";
    for (int n = 0; n < 100; ++n) absl::StrAppend(&text, "m{n=\"", n, "\"} 0.1+", n, ".7x1000\n");
    source_.Add(std::get<script::Load>(script::ParseScript(text)->front()));
    source_.set_portions({.series_per_batch = 1, .samples_per_piece = 100});
  }

  absl::StatusOr<Answer> Ask(const std::string& text, const Resources& resources = {},
                             const Timing& timing = Timing::At(Time(seconds(1000)))) {
    GAPLESS_ASSIGN_OR_RETURN(const Query query, Query::Parse(text, timing));
    return query.Evaluate(source_, resources);
  }

  static constexpr Timing kEachSecond{Time(), Time(seconds(1000)), seconds(1)};
  script::MemorySource source_;
};

void ExpectRefusal(const absl::StatusOr<Answer>& answer, StatusCode code,
                   const std::string& words) {
  EXPECT_EQ(answer.status().code(), code) << words;
  EXPECT_THAT(MessageOf(answer.status()), HasSubstr(words));
}

std::string Repeated(const std::string& text, size_t count) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += text;
  return all;
}

TEST_F(Limits, OnLength) {
  const std::string longest = "1" + std::string(kMaxQueryBytes - 1, ' ');
  EXPECT_TRUE(Ask(longest).ok());
  ExpectRefusal(Ask(longest + " "), StatusCode::kInvalidArgument, absl::StrCat(kMaxQueryBytes));
}

TEST_F(Limits, OnNestingOfEachKind) {
  struct Nest {
    const char* before;
    const char* core;
    const char* after;
  };
  for (const auto& [before, core, after] : std::vector<Nest>{
           {"(", "1", ")"},
           {"-", "vector(1)", ""},
           {"abs(", "vector(1)", ")"},
           {"sum(", "vector(1)", ")"},
           {"", "vector(1)", "+1"},
           {"1^", "vector(1)", ""},
           {"", "vector(1)", " or z"},
           {"last_over_time(", "vector(1)", "[1s:1s])"},
       }) {
    SCOPED_TRACE(absl::StrCat(before, core, after));
    const auto nested = [&](size_t n) { return Repeated(before, n) + core + Repeated(after, n); };
    EXPECT_EQ(Ask(nested(kMaxDepth / 2 - 2)).status(), absl::OkStatus());
    for (const size_t depth : {kMaxDepth + 1, size_t{10000}}) {
      ExpectRefusal(Ask(nested(depth)), StatusCode::kInvalidArgument, absl::StrCat(kMaxDepth));
    }
  }
  for (const char* nest : {"(", "-", "1^", "min_of("}) {
    ExpectRefusal(Ask("m[" + Repeated(nest, 30000)), StatusCode::kInvalidArgument,
                  absl::StrCat(kMaxDepth));
  }
}

TEST_F(Limits, OnTheSeriesOfAllSelectorsTogether) {
  EXPECT_TRUE(Ask("m + m", {.max_series = 200}).ok());
  ExpectRefusal(Ask("m + m", {.max_series = 199}), StatusCode::kResourceExhausted, "199 series");
}

TEST_F(Limits, OnSamplesCountWhatIsHeldAndNotWhatIsRead) {
  const Resources few{.max_samples = 60000};
  ExpectRefusal(Ask("m", few, kEachSecond), StatusCode::kResourceExhausted, "60000");
  ExpectRefusal(Ask("m[1h]", few), StatusCode::kResourceExhausted, "60000");
  EXPECT_EQ(Ask("sum(rate(m[10s]))", few, kEachSecond).status(), absl::OkStatus());
}

TEST_F(Limits, OnSteps) {
  const auto with_steps = [](size_t steps) {
    return Timing{Time(), Time(Millis(steps)), Millis(1)};
  };
  EXPECT_TRUE(Ask("1", {}, with_steps(kMaxRangeSteps)).ok());
  ExpectRefusal(Ask("1", {}, with_steps(kMaxRangeSteps + 1)), StatusCode::kInvalidArgument,
                "11000");
  const auto subquery = [](size_t steps) { return absl::StrCat("z[", steps, "ms:1ms]"); };
  EXPECT_TRUE(Ask(subquery(kMaxSubquerySteps)).ok());
  ExpectRefusal(Ask(subquery(kMaxSubquerySteps + 1)), StatusCode::kResourceExhausted, "4000000");
  ExpectRefusal(Ask("max_over_time(z[1y:1ms])"), StatusCode::kResourceExhausted, "4000000");
}

TEST_F(Limits, OnLabelsThatAQueryMakes) {
  const std::string doubling = R"(, "n", "", "n", "n"))";
  ExpectRefusal(Ask(Repeated("label_join(", 60) + "m" + Repeated(doubling, 60)),
                StatusCode::kResourceExhausted, "limit");
}

TEST_F(Limits, ReserveIsToldOfRisingPeaksAndMayRefuse) {
  std::vector<size_t> peaks;
  const auto note = [&](size_t bytes) {
    peaks.push_back(bytes);
    return absl::OkStatus();
  };
  ASSERT_TRUE(Ask("m", {.reserve = note}, kEachSecond).ok());
  EXPECT_TRUE(std::ranges::is_sorted(peaks));
  EXPECT_GE(peaks.back(), size_t{100} * 1001 * sizeof(Point));
  const auto refuse = [](size_t /*bytes*/) { return absl::UnavailableError("no room"); };
  ExpectRefusal(Ask("m", {.reserve = refuse}), StatusCode::kUnavailable, "no room");
}

TEST_F(Limits, ACheckEndsAQueryThatWouldTakeHours) {
  for (const char* query : {
           "sum_over_time(quantile_over_time(0.5, vector(time())[20m:1ms])[20m:1ms])",
           "sum_over_time(stddev_over_time(m[20m:1ms])[20m:1ms])",
       }) {
    int checks = 0;
    const auto check = [&] {
      return ++checks < 20 ? absl::OkStatus() : absl::CancelledError("the caller has gone");
    };
    ExpectRefusal(Ask(query, {.check = check}), StatusCode::kCancelled, "the caller has gone");
    EXPECT_EQ(checks, 20);
  }
}

TEST_F(Limits, ThreadsChangeNoBit) {
  const auto on_threads = [](size_t count, absl::FunctionRef<void(size_t)> work) {
    std::vector<std::jthread> threads;
    while (count > 0) threads.emplace_back(work, --count);
  };
  const auto serial = Ask("stddev(rate(m[10s]))", {}, kEachSecond);
  const auto parallel = Ask("stddev(rate(m[10s]))", {.parallel_for = on_threads}, kEachSecond);
  ASSERT_TRUE(serial.ok() && parallel.ok());
  EXPECT_EQ(serial->series.at(0).samples.floats.size(), 1000);
  EXPECT_TRUE(serial->series.at(0).samples.floats == parallel->series.at(0).samples.floats);
}

TEST(Source, ANanThatDiffersFromAStaleMarkerOnlyInItsSignStaysAValue) {
  struct OneNan : Source {
    absl::StatusOr<std::vector<Batch>> Select(const Selector& /*selector*/,
                                              const Windows& /*windows*/,
                                              Admit /*admit*/) override {
      const auto read = [](Batch::Take take) {
        return take(0, {.points = {{Time(), kStaleMarkerBits | uint64_t{1} << 63}}});
      };
      return std::vector<Batch>{{.series = {Labels()}, .read = read}};
    }
  } source;
  for (const char* text : {"-m", "abs(m)", "vector(1) + -scalar(m)"}) {
    const Answer answer = Query::Parse(text, Timing::At(Time()))->Evaluate(source).value();
    ASSERT_EQ(answer.series.size(), 1) << text;
    EXPECT_TRUE(std::isnan(FromBits(answer.series[0].samples.floats.at(0).bits))) << text;
  }
}

TEST(Source, ItsErrorEndsTheQuery) {
  struct Damaged : Source {
    absl::StatusOr<std::vector<Batch>> Select(const Selector& /*selector*/,
                                              const Windows& /*windows*/,
                                              Admit /*admit*/) override {
      const auto read = [](Batch::Take /*take*/) { return absl::DataLossError("a bad block"); };
      return std::vector<Batch>{{.series = {Labels()}, .read = read}};
    }
  } source;
  for (const char* text : {"m[1m]", "absent(m)", "vector(1) or sum(rate(m[1m:1s]))"}) {
    ExpectRefusal(Query::Parse(text, Timing::At(Time()))->Evaluate(source), StatusCode::kDataLoss,
                  "a bad block");
  }
}

}  // namespace
}  // namespace gapless::promql
