#include "common/model/retention.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gapless {
namespace {

constexpr size_t kRuleRegexBytes = size_t{1} << 20;

Millis Longer(Millis a, Millis b) { return KeepsLess(a, b) ? b : a; }
Millis Shorter(Millis a, Millis b) { return KeepsLess(a, b) ? a : b; }

// The place after the last rule stands for the series that none chooses.
Millis DurationAt(const RetentionPolicy& policy, size_t place) {
  return place < policy.rules.size() ? policy.rules[place].duration : policy.usual;
}

// Whether one of the rules before `place` takes every series of the rule at `other_place`.
bool TakesEarlier(const RetentionPolicy& policy, size_t place, const RetentionPolicy& other,
                  size_t other_place) {
  return other_place < other.rules.size() &&
         std::ranges::count(std::span(policy.rules).first(place), other.rules[other_place].text,
                            &RetentionRule::text) > 0;
}

}  // namespace

absl::StatusOr<RetentionRule> RetentionRule::Of(std::string_view selector, Millis duration) {
  RetentionRule rule{.text = std::string(absl::StripAsciiWhitespace(ToAbsl(selector))),
                     .duration = duration};
  // It would choose every series, which is more likely an empty variable than a wish.
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Matcher> matchers, ParseMatchers(rule.text));
  if (matchers.empty()) return absl::InvalidArgumentError("the selector has no matcher");
  GAPLESS_ASSIGN_OR_RETURN(rule.selector, Selector::From(matchers, kRuleRegexBytes));
  return rule;
}

absl::StatusOr<RetentionRule> RetentionRule::Parse(std::string_view text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos || text.find('}', equals) != std::string_view::npos) {
    return absl::InvalidArgumentError(
        Quoted(text) + " has no duration: expected SELECTOR=DURATION, such as {job=\"meter\"}=5y");
  }
  const std::string_view length =
      ToStd(absl::StripAsciiWhitespace(ToAbsl(text.substr(equals + 1))));
  const std::optional<Millis> duration = ParseDuration(length);
  if (!duration || *duration > kAllTime.length() ||
      (*duration != Millis(0) && *duration < std::chrono::seconds(1))) {
    return absl::InvalidArgumentError(
        Quoted(length) +
        " is no retention: expected 0 for ever, or at least 1s, such as 30d or 5y");
  }
  return Of(text.substr(0, equals), *duration);
}

bool RetentionPolicy::MayKeepLess(const RetentionPolicy& other) const {
  for (size_t own = 0; own <= rules.size(); ++own) {
    for (size_t its = 0; its <= other.rules.size(); ++its) {
      const bool can_meet =
          !TakesEarlier(*this, own, other, its) && !TakesEarlier(other, its, *this, own);
      if (can_meet && KeepsLess(DurationAt(*this, own), DurationAt(other, its))) return true;
    }
  }
  return false;
}

Retention::Retention(std::vector<RetentionPolicy> policies)
    : policies_(std::make_shared<const std::vector<RetentionPolicy>>(std::move(policies))),
      usual_(Millis(1)),
      shortest_(usual_),
      longest_(usual_) {
  for (const RetentionPolicy& policy : *policies_) {
    Millis shortest = policy.usual;
    for (size_t place = 0; place <= policy.rules.size(); ++place) {
      shortest = Shorter(shortest, DurationAt(policy, place));
      longest_ = Longer(longest_, DurationAt(policy, place));
    }
    shortest_ = Longer(shortest_, shortest);
    usual_ = Longer(usual_, policy.usual);
  }
}

Millis Retention::Of(std::string_view child, const Labels& chart, const Labels& dimension) const {
  if (is_uniform()) return shortest_;
  Millis longest = shortest_;
  for (const RetentionPolicy& policy : *policies_) {
    const auto first = std::ranges::find_if(policy.rules, [&](const RetentionRule& rule) {
      return rule.selector.Matches(child, chart, dimension);
    });
    longest = Longer(longest, DurationAt(policy, first - policy.rules.begin()));
  }
  return longest;
}

Retention Retention::With(const RetentionPolicy& policy) const {
  std::vector<RetentionPolicy> kept;
  for (const RetentionPolicy& old : *policies_) {
    if (policy.MayKeepLess(old)) kept.push_back(old);
  }
  const auto keeps_less = [&](const RetentionPolicy& old) { return old.MayKeepLess(policy); };
  if (std::ranges::all_of(kept, keeps_less)) kept.push_back(policy);
  return Retention(std::move(kept));
}

}  // namespace gapless
