#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>
#include <variant>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/promql/engine.h"
#include "common/promql/histogram/float_histogram.h"
#include "tests/fuzz/targets.h"
#include "tests/support/promql/memory_source.h"

namespace gapless {
namespace {

// The names are short, so that mutations find them. A store takes each of these histograms.
constexpr std::string_view kPromqlData = R"(load 40s
  a{x="1",y="p"} 1 5 9 2 stale 4 8
  a{x="2",y="p"} NaN Inf -Inf -0 1e308 1e308 5e-324
  a{x="3"} _ _ 7x4
  b{x="1"} 3-2x6
  c{le="1"} 1+1x6
  c{le="1.0"} 0 NaN 2
  c{le="NaN"} 1
  c{le="+Inf"} 4 2 8 9
  h{x="1"} {{count:3 sum:4 buckets:[1 2]}}+{{count:1 sum:1 buckets:[0 1]}}x2 stale 5 {{schema:8 count:1 offset:262144 buckets:[1]}}
  h{x="2"} {{schema:-4 count:2 z_bucket:1 z_bucket_w:0.3 n_offset:-70 n_buckets:[1]}} {{count:NaN sum:NaN buckets:[NaN Inf]}} {{}}
  h{x="3"} {{schema:-53 count:3 custom_values:[-1 2] buckets:[1 1 1]}} {{schema:-53 count:4 custom_values:[2 5] buckets:[4]}} {{schema:-53 count:1 buckets:[1]}}
  h{x="4"} {{count:2 z_bucket:1 z_bucket_w:NaN buckets:[1]}}x1 {{z_bucket_w:Inf buckets:[1]}} {{z_bucket_w:-1 buckets:[1]}} {{offset:2147483646 buckets:[1] n_offset:-2147483648 n_buckets:[1]}}
)";

// A check comes every few milliseconds, so this bounds the time of an input.
constexpr int kMaxPromqlChecks = 10;

promql::script::MemorySource PromqlSource(promql::script::Portions portions) {
  const auto commands = promql::script::ParseScript(kPromqlData);
  GAPLESS_CHECK(commands.ok());
  promql::script::MemorySource source;
  source.Add(std::get<promql::script::Load>(commands->front()));
  source.set_portions(portions);
  return source;
}

absl::StatusOr<promql::Answer> EvaluateBriefly(const promql::Query& query, promql::Source& source) {
  int checks = 0;
  const auto check = [&] {
    return ++checks > kMaxPromqlChecks ? absl::CancelledError("too long") : absl::OkStatus();
  };
  auto answer = query.Evaluate(source, {.max_series = 200, .max_samples = 50000, .check = check});
  const absl::Status& status = answer.status();
  GAPLESS_CHECK(status.ok() || absl::IsFailedPrecondition(status) ||
                absl::IsResourceExhausted(status) || absl::IsCancelled(status));
  return answer;
}

void CheckShape(const promql::Answer& answer) {
  std::set<Labels> seen;
  for (const auto& [labels, samples] : answer.series) {
    GAPLESS_CHECK(seen.insert(labels).second);
    for (const auto [name, value] : labels) GAPLESS_CHECK(IsValidUtf8(name) && IsValidUtf8(value));
    std::set<Time> times;
    for (const auto& [time, bits] : samples.floats) {
      GAPLESS_CHECK(times.insert(time).second && bits != kStaleMarkerBits);
    }
    for (const auto& [time, histogram] : samples.histograms) {
      GAPLESS_CHECK(times.insert(time).second && histogram != nullptr);
    }
    GAPLESS_CHECK(answer.type == promql::ValueType::kMatrix ? !times.empty() : times.size() == 1);
  }
  if (answer.type == promql::ValueType::kScalar) GAPLESS_CHECK(answer.series.size() == 1);
}

bool IsSameSeries(const promql::Answer::Series& a, const promql::Answer::Series& b) {
  const auto is_same_float = [](const Point& x, const Point& y) {
    return x == y ||
           (x.time == y.time && std::isnan(FromBits(x.bits)) && std::isnan(FromBits(y.bits)));
  };
  const auto is_same_histogram = [](const auto& x, const auto& y) {
    return x.time == y.time && x.histogram->ToText() == y.histogram->ToText();
  };
  return a.labels == b.labels &&
         std::ranges::equal(a.samples.floats, b.samples.floats, is_same_float) &&
         std::ranges::equal(a.samples.histograms, b.samples.histograms, is_same_histogram);
}

}  // namespace

void FuzzPromql(std::string_view input) {
  using std::chrono::seconds;
  static auto whole = PromqlSource({});
  static auto in_pieces = PromqlSource({.series_per_batch = 2, .samples_per_piece = 1});
  for (const promql::Timing& timing : {promql::Timing::At(Time(seconds(130))),
                                       {Time(seconds(-30)), Time(seconds(600)), seconds(70)}}) {
    const auto query = promql::Query::Parse(input, timing);
    if (!query.ok()) {
      GAPLESS_CHECK(absl::IsInvalidArgument(query.status()) ||
                    absl::IsUnimplemented(query.status()));
      GAPLESS_CHECK(IsValidUtf8(MessageOf(query.status())));
      return;
    }
    const auto answer = EvaluateBriefly(*query, whole);
    if (!answer.ok()) continue;
    CheckShape(*answer);
    if (const auto again = EvaluateBriefly(*query, in_pieces); again.ok()) {
      GAPLESS_CHECK(std::ranges::equal(answer->series, again->series, IsSameSeries));
    }
  }
}

}  // namespace gapless
