#include "tests/support/promql/judge.h"

#include <re2/re2.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/promql/histogram/float_histogram.h"

namespace gapless::promql::script {
namespace {

constexpr double kTolerance = 1e-6;

struct Row {
  Labels labels;
  std::multimap<Time, Value> values;
};

bool IsNear(double a, double b) {
  if (ToBits(a) == kStaleMarkerBits || ToBits(b) == kStaleMarkerBits) return ToBits(a) == ToBits(b);
  if (a == b || (std::isnan(a) && std::isnan(b))) return true;
  const double size = std::abs(a) + std::abs(b);
  if (a == 0 || b == 0 || size < DBL_MIN) return std::abs(a - b) < kTolerance * DBL_MIN;
  return std::abs(a - b) / std::min(size, DBL_MAX) < kTolerance;
}

bool IsNear(WrittenHistogram::Side a, WrittenHistogram::Side b) {
  for (auto* side : {&a, &b}) std::erase_if(*side, [](auto bucket) { return bucket.second == 0; });
  return std::ranges::equal(
      a, b, [](auto x, auto y) { return x.first == y.first && IsNear(x.second, y.second); });
}

bool IsNear(const Value& expected, const Value& actual) {
  if (!expected.histogram || !actual.histogram) {
    return !expected.histogram && !actual.histogram && IsNear(expected.number, actual.number);
  }
  const WrittenHistogram& a = *expected.histogram;
  const WrittenHistogram& b = *actual.histogram;
  return (!a.hint || a.hint == b.hint) && a.schema == b.schema && IsNear(a.count, b.count) &&
         IsNear(a.sum, b.sum) && IsNear(a.zero_count, b.zero_count) &&
         a.zero_threshold == b.zero_threshold && a.custom_values == b.custom_values &&
         IsNear(a.positive, b.positive) && IsNear(a.negative, b.negative);
}

bool IsNear(const Row& expected, const Row& actual) {
  return expected.labels == actual.labels &&
         std::ranges::equal(expected.values, actual.values, [](const auto& a, const auto& b) {
           return a.first == b.first && IsNear(a.second, b.second);
         });
}

WrittenHistogram Written(const FloatHistogram& histogram) {
  WrittenHistogram written{.hint = histogram.hint,
                           .schema = histogram.schema,
                           .count = histogram.count,
                           .sum = histogram.sum,
                           .zero_count = histogram.zero_count,
                           .zero_threshold = histogram.zero_threshold,
                           .custom_values = histogram.custom_values};
  for (const auto& [index, count] : histogram.positive) written.positive[index] = count;
  for (const auto& [index, count] : histogram.negative) written.negative[index] = count;
  return written;
}

std::vector<Row> RowsOf(const Answer& answer) {
  std::vector<Row> rows;
  for (const auto& [labels, samples] : answer.series) {
    Row& row = rows.emplace_back(Row{.labels = labels});
    for (const auto& [time, bits] : samples.floats) {
      row.values.emplace(time, Value{.number = FromBits(bits)});
    }
    for (const auto& [time, histogram] : samples.histograms) {
      row.values.emplace(time, Value{.histogram = Written(*histogram)});
    }
  }
  return rows;
}

std::vector<Row> RowsOf(const Eval& eval, const Timing& timing) {
  if (eval.scalar) return {Row{.values = {{timing.start, Value{.number = *eval.scalar}}}}};
  std::vector<Row> rows;
  for (const auto& [labels, values] : eval.series) {
    // Of two lines for one series, Prometheus takes the last.
    std::erase_if(rows, [&](const Row& row) { return row.labels == labels; });
    Row& row = rows.emplace_back(Row{.labels = labels});
    Time time = timing.start;
    for (const std::optional<Value>& value : values) {
      if (value) row.values.emplace(time, *value);
      time += timing.step;
    }
  }
  return rows;
}

// Prometheus's order, which is not that of the packed labels.
bool ComesBefore(const Row& a, const Row& b) {
  auto x = a.labels.begin();
  auto y = b.labels.begin();
  for (; x != a.labels.end() && y != b.labels.end(); ++x, ++y) {
    if (*x != *y) return *x < *y;
  }
  return y != b.labels.end();
}

std::string Listing(const std::vector<Row>& rows) {
  std::string text;
  for (const auto& [labels, values] : rows) {
    absl::StrAppend(&text, "\n    ", TextOf(labels));
    for (const auto& [time, value] : values) {
      absl::StrAppend(&text, " ", value.ToText(), "@", ToUnixMillis(time));
    }
  }
  return rows.empty() ? " nothing" : text;
}

ValueType ExpectedType(const Eval& eval) {
  if (eval.text) return ValueType::kString;
  if (eval.scalar) return ValueType::kScalar;
  return eval.range_vector || eval.timing.step != Millis(0) ? ValueType::kMatrix
                                                            : ValueType::kVector;
}

const char* NameOfType(ValueType type) {
  if (type == ValueType::kScalar) return "a scalar";
  if (type == ValueType::kString) return "a string";
  return type == ValueType::kVector ? "a vector" : "a matrix";
}

std::string FaultOfKind(const char* kind, const ExpectedAnnotations& expected,
                        std::vector<std::string> actual) {
  if (expected.patterns.empty() && !expected.none) return "";
  // Scripts leave out the position in the query, with which an annotation ends.
  static const RE2 kPosition(R"( \(\d+:\d+\)$)");
  for (std::string& text : actual) RE2::Replace(&text, kPosition, "");
  const auto is_found = [&](const Pattern& pattern) {
    return std::ranges::any_of(actual, [&](const auto& text) { return pattern.Matches(text); });
  };
  const auto is_expected = [&](const std::string& text) {
    return std::ranges::any_of(expected.patterns, [&](const auto& p) { return p.Matches(text); });
  };
  if (std::ranges::all_of(expected.patterns, is_found) &&
      std::ranges::all_of(actual, is_expected)) {
    return "";
  }
  std::string fault = absl::StrCat("  expected ", kind, ":", expected.none ? " none" : "");
  for (const Pattern& pattern : expected.patterns) {
    absl::StrAppend(&fault, "\n    ", pattern.text.empty() ? "any" : pattern.text);
  }
  return absl::StrCat(fault, "\n  actual:", actual.empty() ? " none" : "\n    ",
                      absl::StrJoin(actual, "\n    "), "\n");
}

}  // namespace

std::string FaultOfValues(const Eval& eval, const Timing& timing, const Answer& answer) {
  // A script need not say `expect range vector` of an empty one.
  const bool is_empty_range = answer.type == ValueType::kMatrix && answer.series.empty() &&
                              ExpectedType(eval) == ValueType::kVector;
  if (answer.type != ExpectedType(eval) && !is_empty_range) {
    return absl::StrCat("  expected ", NameOfType(ExpectedType(eval)),
                        "\n  actual: ", NameOfType(answer.type), Listing(RowsOf(answer)), "\n");
  }
  if (eval.text) {
    if (*eval.text == answer.text) return "";
    return absl::StrCat("  expected: ", Quoted(*eval.text), "\n  actual: ", Quoted(answer.text),
                        "\n");
  }
  std::vector<Row> expected = RowsOf(eval, eval.range_vector.value_or(timing));
  std::vector<Row> actual = RowsOf(answer);
  if (!eval.ordered) {
    std::ranges::sort(expected, ComesBefore);
    if (answer.type != ValueType::kMatrix) std::ranges::sort(actual, ComesBefore);
  }
  if (std::ranges::equal(expected, actual, [](auto& a, auto& b) { return IsNear(a, b); })) {
    return "";
  }
  return absl::StrCat("  expected:", Listing(expected), "\n  actual:", Listing(actual), "\n");
}

std::string FaultOfAnnotations(const Eval& eval, const Answer& answer) {
  return FaultOfKind("warnings", eval.warnings, answer.warnings) +
         FaultOfKind("infos", eval.infos, answer.infos);
}

}  // namespace gapless::promql::script
