#include "common/query_api/selector_bounds.h"

#include <algorithm>
#include <array>

#include "common/model/listed_values.h"
#include "common/model/selector.h"
#include "common/model/series_name.h"

namespace gapless::query_api {
namespace {

// A peer chooses the expression.
constexpr size_t kImplicationRegexBytes = size_t{256} * 1024;

bool AcceptsAll(const Matcher& matcher, const std::vector<std::string>& values) {
  // A child's name is the one label that a selector can be asked about alone.
  const std::array<Matcher, 1> alone{{{std::string(kChildLabel), matcher.op, matcher.value}}};
  const absl::StatusOr<Selector> selector = Selector::From(alone, kImplicationRegexBytes);
  return selector.ok() && std::ranges::all_of(values, [&](const std::string& value) {
           return selector->MatchesChild(value);
         });
}

}  // namespace

bool Implies(std::span<const Matcher> narrow, std::span<const Matcher> wide) {
  return std::ranges::all_of(wide, [&](const Matcher& matcher) {
    if (std::ranges::find(narrow, matcher) != narrow.end()) return true;
    const auto values = ListedValues(narrow, matcher.name);
    return values && AcceptsAll(matcher, *values);
  });
}

}  // namespace gapless::query_api
