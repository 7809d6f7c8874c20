#include "common/model/listed_values.h"

#include <utility>

#include "absl/strings/ascii.h"

namespace gapless {
namespace {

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

}  // namespace gapless
