#include "tests/support/promql/pinned_query.h"

#include <re2/re2.h>

#include <ranges>
#include <vector>

#include "absl/strings/str_format.h"

namespace gapless::promql::script {
namespace {

constexpr const char* kStringPattern = R"re((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`))re";

// The places after the selectors and subqueries that have no `@`, and are in no subquery. This
// reads the text by itself, so that a fault of the engine's parser does not cancel out.
std::vector<size_t> PlacesToPin(const std::string& query) {
  static const std::string kBraces = absl::StrFormat(R"(\{(?:%s|[^}])*\})", kStringPattern);
  static const RE2 kNoSelector(absl::StrFormat(
      R"((?i)%s|#.*|(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)|)"
      R"((?:and|or|unless|atan2|bool|offset|group_left|group_right|inf|nan)\b|[\d.][\w.]*)",
      kStringPattern));
  static const RE2 kOpening(R"((?i)(?:\w+\s+(?:by|without)\s*\([^)]*\)|\w*)\s*\()");
  static const RE2 kSelector(
      absl::StrFormat(R"((?:[\w:]+(?:\s*%s)?|%s)(?:\s*\[[^\]:]*\])?)", kBraces, kBraces));
  static const RE2 kSubquery(R"(\[[^\]]*\])");
  static const RE2 kPinned(R"(^(?i)\s*(?:offset\s*[-+]?\s*[\w.]+\s*)?@)");

  std::vector<size_t> places;
  std::vector<size_t> open;  // For each open bracket, how many places came before it.
  size_t before_operand = 0;
  re2::StringPiece rest(query);
  const auto pin = [&] {
    if (!RE2::PartialMatch(rest, kPinned)) places.push_back(query.size() - rest.size());
  };
  while (!rest.empty()) {
    if (RE2::Consume(&rest, kNoSelector)) continue;
    if (RE2::Consume(&rest, kOpening)) {
      open.push_back(places.size());
    } else if (RE2::Consume(&rest, kSelector)) {
      before_operand = places.size();
      pin();
    } else if (RE2::Consume(&rest, kSubquery)) {
      places.resize(before_operand);
      pin();
    } else {
      if (rest[0] == ')' && !open.empty()) {
        before_operand = open.back();
        open.pop_back();
      }
      rest.remove_prefix(1);
    }
  }
  return places;
}

}  // namespace

std::optional<std::string> PinnedQuery(const std::string& query, Time time) {
  static const RE2 kOfTime(
      R"(\b(?:days_in_month|day_of_\w+|hour|minute|month|year|predict_linear|time|timestamp)\s*\()");
  static const RE2 kStartOrEnd(R"(@\s*(?:start|end)\s*\(\s*\))");
  if (RE2::PartialMatch(query, kOfTime)) return std::nullopt;
  const std::string at = absl::StrFormat(" @ %.3f ", static_cast<double>(ToUnixMillis(time)) / 1e3);
  std::string pinned = query;
  RE2::GlobalReplace(&pinned, kStartOrEnd, at);
  const std::vector<size_t> places = PlacesToPin(pinned);
  for (const size_t place : std::views::reverse(places)) pinned.insert(place, at);
  return pinned;
}

}  // namespace gapless::promql::script
