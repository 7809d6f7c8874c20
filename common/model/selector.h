#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/labels.h"
#include "common/model/legacy_name.h"
#include "common/model/matcher.h"

namespace re2 {
class RE2;
}

namespace gapless {

inline constexpr size_t kMaxMatchers = 128;
// Shared equally by the regular expressions of one query.
inline constexpr size_t kMaxRegexMemoryBytes = size_t{16} * 1024 * 1024;

// Chooses series as a PromQL selector does: regular expressions match whole values, and a missing
// label is an empty one. A series is chosen when its child, its chart and its dimension all match,
// so a query can skip whole children and charts. Safe to share between threads.
class Selector {
 public:
  // Chooses every series.
  Selector() = default;

  static absl::StatusOr<Selector> Parse(std::string_view text,
                                        size_t regex_bytes = kMaxRegexMemoryBytes);
  // With the legacy style, a name also matches by its LegacyName.
  static absl::StatusOr<Selector> From(std::span<const Matcher> matchers,
                                       size_t regex_bytes = kMaxRegexMemoryBytes,
                                       NameStyle style = NameStyle::kExact);

  // Not in the order in which they were given.
  std::vector<Matcher> matchers() const;
  // Whether it chooses only series that have this label.
  bool Requires(std::string_view label) const;
  void Exclude(Label label);

  bool MatchesChild(std::string_view name) const;
  bool MatchesChart(const Labels& chart) const;
  bool MatchesDimension(const Labels& dimension) const;

  bool Matches(std::string_view child, const Labels& chart, const Labels& dimension) const {
    return MatchesChart(chart) && MatchesDimension(dimension) && MatchesChild(child);
  }

  // A label that every chosen series has. It points into the selector.
  struct Need {
    std::string_view name;
    // Every accepted value starts with it, or is it if `accepts` is empty.
    std::string value;
    std::function<bool(std::string_view value)> accepts;
  };
  // What an index can look up. A series that meets them all may still not match.
  std::vector<Need> Needs() const;

 private:
  struct Condition {
    Matcher matcher;
    std::shared_ptr<const re2::RE2> regex;  // Null for = and !=.

    bool Finds(std::string_view value) const;
    bool Accepts(std::string_view value) const { return Finds(value) == is_positive(); }
    bool AcceptsLegacy(const Labels& labels) const;
    bool is_positive() const;
  };

  bool AllAccept(const std::vector<Condition>& conditions, const Labels& labels) const;
  std::vector<Condition>& ConditionsOn(std::string_view label);

  NameStyle style_ = NameStyle::kExact;
  std::vector<Condition> child_;
  std::vector<Condition> chart_;
  std::vector<Condition> dimension_;
};

}  // namespace gapless
