#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "common/promql/engine.h"
#include "tests/support/promql/series_text.h"

// The language of Prometheus's promqltest: `load`, `clear` and `eval`.
namespace gapless::promql::script {

struct Clear {};

// The values of each series start at the time 0.
struct Load {
  Millis interval{0};
  std::vector<SeriesLine> series;
  std::vector<Labels> with_start_times;  // Those that have an `@st` line, which is not kept.
};

// What a message must be. An empty regular expression accepts any.
struct Pattern {
  bool Matches(const std::string& message) const;

  std::string text;
  bool is_regex = true;
};

// With patterns, each must match an annotation, and each annotation one of them.
struct ExpectedAnnotations {
  std::vector<Pattern> patterns;
  bool none = false;
};

struct Eval {
  size_t line = 0;
  std::string query;
  Timing timing;

  std::optional<Pattern> failure;
  ExpectedAnnotations warnings;
  ExpectedAnnotations infos;
  bool ordered = false;
  std::optional<Timing> range_vector;  // The times of the values, if an instant query gives many.
  std::optional<std::string> text;
  std::optional<double> scalar;
  std::vector<SeriesLine> series;
};

using Command = std::variant<Clear, Load, Eval>;

// An error starts with the number of the line.
absl::StatusOr<std::vector<Command>> ParseScript(std::string_view text);

}  // namespace gapless::promql::script
