#include "common/query_api/lookup/match.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless::query_api {
namespace {

Matcher Inverse(Matcher matcher) {
  using enum MatchOperator;
  const bool is_regex = matcher.op == kRegex || matcher.op == kNotRegex;
  const bool is_positive = matcher.op == kEqual || matcher.op == kRegex;
  matcher.op = is_regex ? (is_positive ? kNotRegex : kRegex) : (is_positive ? kNotEqual : kEqual);
  return matcher;
}

// Dashboards send these often, and the index would read all values of the label for them.
bool IsAlwaysMet(const Matcher& matcher) {
  const bool is_regex = matcher.op == MatchOperator::kRegex;
  if (is_regex && matcher.value == ".*") return true;
  return matcher.name == kNameLabel &&
         (is_regex ? matcher.value == ".+"
                   : matcher.op == MatchOperator::kNotEqual && matcher.value.empty());
}

}  // namespace

bool Match::Condition::is_of_whole_parts() const {
  return NamesChart(need.name) || need.name == kKindLabel;
}

Match::Match() {
  const Labels exemplars = WithKind({}, ValueKind::kExemplar);
  conditions_.push_back({{kKindLabel, std::string(exemplars.Get(kKindLabel))}, false});
}

Match Match::OfAll() { return {}; }

absl::StatusOr<Match> Match::From(std::span<const Matcher> matchers, size_t regex_bytes) {
  Match match;
  GAPLESS_ASSIGN_OR_RETURN(match.selector_, Selector::From(matchers, regex_bytes / 2));
  const size_t regexes = std::ranges::count_if(matchers, [](const Matcher& matcher) {
    return matcher.op == MatchOperator::kRegex || matcher.op == MatchOperator::kNotRegex;
  });
  const size_t bytes_each = regex_bytes / 2 / std::max<size_t>(regexes, 1);
  const auto add = [&](Selector source, bool is_required) {
    // Moving a selector leaves its matchers where they are.
    match.conditions_.push_back({std::move(source.Needs().front()), is_required});
    match.sources_.push_back(std::move(source));
  };
  match.sources_.reserve(matchers.size());
  for (const Matcher& matcher : matchers) {
    if (matcher.name == kChildLabel || IsAlwaysMet(matcher)) continue;
    GAPLESS_ASSIGN_OR_RETURN(Selector alone, Selector::From({&matcher, 1}, bytes_each));
    const bool is_required = alone.Requires(matcher.name);
    if (matcher.name == kKindLabel) {
      // No series shows this label, so none meets it. Nor has any series an empty value.
      if (is_required) match.conditions_.push_back({{kNameLabel, ""}, true});
    } else if (is_required) {
      add(std::move(alone), true);
    } else {
      const Matcher inverse = Inverse(matcher);
      GAPLESS_ASSIGN_OR_RETURN(Selector unwanted, Selector::From({&inverse, 1}, bytes_each));
      add(std::move(unwanted), false);
    }
  }
  // The cheap ones that leave the fewest parts come first.
  std::ranges::stable_sort(match.conditions_, {}, [](const Condition& condition) {
    return std::pair(condition.need.accepts != nullptr, !condition.is_required);
  });
  return match;
}

}  // namespace gapless::query_api
