#include "common/query_api/selector_bounds.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "common/model/selector.h"
#include "common/model/series_name.h"

namespace gapless::query_api {
namespace {

// A peer chooses the expression.
constexpr size_t kImplicationRegexBytes = size_t{256} * 1024;

std::optional<std::vector<std::string>> AlternativesOf(std::string_view pattern) {
  constexpr std::string_view kSpecial = "()[]{}.*+?^$";
  if (pattern.starts_with('(') && pattern.ends_with(')')) {
    pattern.remove_prefix(pattern.starts_with("(?:") ? 3 : 1);
    pattern.remove_suffix(1);
  }
  std::vector<std::string> values(1);
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '|') {
      values.emplace_back();
      continue;
    }
    if (kSpecial.find(pattern[i]) != std::string_view::npos) return std::nullopt;
    if (pattern[i] == '\\' && (++i == pattern.size() || !absl::ascii_ispunct(pattern[i])))
      return std::nullopt;
    values.back() += pattern[i];
  }
  return values;
}

bool AcceptsAll(const Matcher& matcher, const std::vector<std::string>& values) {
  // A child's name is the one label that a selector can be asked about alone.
  const std::array<Matcher, 1> alone{{{std::string(kChildLabel), matcher.op, matcher.value}}};
  const absl::StatusOr<Selector> selector = Selector::From(alone, kImplicationRegexBytes);
  return selector.ok() && std::ranges::all_of(values, [&](const std::string& value) {
           return selector->MatchesChild(value);
         });
}

}  // namespace

std::optional<std::vector<std::string>> ListedValues(std::span<const Matcher> matchers,
                                                     std::string_view label) {
  std::optional<std::vector<std::string>> fewest;
  for (const Matcher& matcher : matchers) {
    if (matcher.name != label) continue;
    if (matcher.op == MatchOperator::kEqual) return std::vector{matcher.value};
    if (matcher.op != MatchOperator::kRegex) continue;
    auto values = AlternativesOf(matcher.value);
    if (values && (!fewest || values->size() < fewest->size())) fewest = std::move(values);
  }
  return fewest;
}

bool Implies(std::span<const Matcher> narrow, std::span<const Matcher> wide) {
  return std::ranges::all_of(wide, [&](const Matcher& matcher) {
    if (std::ranges::find(narrow, matcher) != narrow.end()) return true;
    const auto values = ListedValues(narrow, matcher.name);
    return values && AcceptsAll(matcher, *values);
  });
}

}  // namespace gapless::query_api
