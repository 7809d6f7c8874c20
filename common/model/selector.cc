#include "common/model/selector.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/go_regex.h"
#include "common/model/series_name.h"

namespace gapless {
namespace {

bool IsRegex(const Matcher& matcher) {
  return matcher.op == MatchOperator::kRegex || matcher.op == MatchOperator::kNotRegex;
}

absl::Status CheckMatchers(std::span<const Matcher> matchers) {
  if (matchers.size() > kMaxMatchers) {
    return absl::InvalidArgumentError(absl::StrCat("a selector of ", matchers.size(),
                                                   " matchers, and the limit is ", kMaxMatchers));
  }
  size_t bytes = 0;
  for (const Matcher& matcher : matchers) {
    if (matcher.name.empty()) return absl::InvalidArgumentError("a matcher has no label name");
    bytes += matcher.name.size() + matcher.value.size();
  }
  if (bytes > kMaxSelectorBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat(bytes, " bytes of matchers, and the limit is ", kMaxSelectorBytes));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const RE2>> Compile(const std::string& pattern, size_t max_bytes) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_dot_nl(true);  // As in Prometheus 3: .* matches every value.
  options.set_max_mem(static_cast<int64_t>(max_bytes));
  auto regex = std::make_shared<const RE2>(WithPythonGroups(pattern), options);
  if (regex->ok()) return regex;
  const std::string cause = regex->error_code() == RE2::ErrorPatternTooLarge
                                ? absl::StrCat("needs more than the limit of ", max_bytes, " bytes")
                                : absl::StrCat("is not valid: ", Quoted(regex->error()));
  return absl::InvalidArgumentError(
      absl::StrCat("regular expression ", Quoted(pattern), " ", cause));
}

std::string CommonPrefix(const RE2& regex) {
  constexpr int kMaxBytes = 64;
  std::string lowest;
  std::string highest;
  if (!regex.PossibleMatchRange(&lowest, &highest, kMaxBytes)) return "";
  return {lowest.begin(), std::ranges::mismatch(lowest, highest).in1};
}

}  // namespace

absl::StatusOr<Selector> Selector::Parse(std::string_view text, size_t regex_bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Matcher> matchers, ParseMatchers(text));
  return From(matchers, regex_bytes);
}

absl::StatusOr<Selector> Selector::From(std::span<const Matcher> matchers, size_t regex_bytes,
                                        NameStyle style) {
  GAPLESS_RETURN_IF_ERROR(CheckMatchers(matchers));
  const size_t regexes = std::ranges::count_if(matchers, IsRegex);
  Selector selector;
  selector.style_ = style;
  for (const Matcher& matcher : matchers) {
    Condition condition{matcher, nullptr};
    if (IsRegex(matcher)) {
      GAPLESS_ASSIGN_OR_RETURN(condition.regex, Compile(matcher.value, regex_bytes / regexes));
    }
    selector.ConditionsOn(matcher.name).push_back(std::move(condition));
  }
  return selector;
}

std::vector<Matcher> Selector::matchers() const {
  std::vector<Matcher> all;
  for (const std::vector<Condition>* conditions : {&child_, &chart_, &dimension_}) {
    for (const Condition& condition : *conditions) all.push_back(condition.matcher);
  }
  return all;
}

bool Selector::Requires(std::string_view label) const {
  const auto needs_label = [&](const Condition& condition) {
    return condition.matcher.name == label && !condition.Accepts("");
  };
  return std::ranges::any_of(child_, needs_label) || std::ranges::any_of(chart_, needs_label) ||
         std::ranges::any_of(dimension_, needs_label);
}

std::vector<Selector::Need> Selector::Needs() const {
  std::vector<Need> needs;
  for (const std::vector<Condition>* conditions : {&chart_, &dimension_}) {
    for (const Condition& condition : *conditions) {
      const auto& [name, op, value] = condition.matcher;
      if (condition.Accepts("")) continue;
      // Either may stand for another name.
      const bool may_be_escaped =
          name.starts_with(kLegacyPrefix) ||
          (name == kNameLabel && (op != MatchOperator::kEqual || value.starts_with(kLegacyPrefix)));
      if (style_ == NameStyle::kLegacy && may_be_escaped) continue;
      if (op == MatchOperator::kEqual) {
        needs.push_back({name, value});
      } else {
        needs.push_back({name, op == MatchOperator::kRegex ? CommonPrefix(*condition.regex) : "",
                         std::bind_front(&Condition::Accepts, &condition)});
      }
    }
  }
  return needs;
}

void Selector::Exclude(Label label) {
  ConditionsOn(label.name)
      .push_back({{std::string(label.name), MatchOperator::kNotEqual, std::string(label.value)}});
}

bool Selector::MatchesChild(std::string_view name) const {
  return std::ranges::all_of(child_,
                             [&](const Condition& condition) { return condition.Accepts(name); });
}

bool Selector::MatchesChart(const Labels& chart) const { return AllAccept(chart_, chart); }

bool Selector::MatchesDimension(const Labels& dimension) const {
  return AllAccept(dimension_, dimension);
}

bool Selector::Condition::Finds(std::string_view value) const {
  return regex ? RE2::FullMatch({value.data(), value.size()}, *regex) : value == matcher.value;
}

bool Selector::Condition::is_positive() const {
  return matcher.op == MatchOperator::kEqual || matcher.op == MatchOperator::kRegex;
}

bool Selector::Condition::AcceptsLegacy(const Labels& labels) const {
  const std::string_view value = labels.Get(matcher.name);
  if (matcher.name == kNameLabel && !IsPlainName(value, NameKind::kMetric)) {
    return (Finds(value) || Finds(LegacyName(value, NameKind::kMetric))) == is_positive();
  }
  if (!value.empty()) return Accepts(value);
  for (const Label label : labels) {
    if (!IsPlainName(label.name, NameKind::kLabel) &&
        LegacyName(label.name, NameKind::kLabel) == matcher.name) {
      return Accepts(label.value);
    }
  }
  return Accepts("");
}

bool Selector::AllAccept(const std::vector<Condition>& conditions, const Labels& labels) const {
  return std::ranges::all_of(conditions, [&](const Condition& condition) {
    return style_ == NameStyle::kLegacy ? condition.AcceptsLegacy(labels)
                                        : condition.Accepts(labels.Get(condition.matcher.name));
  });
}

std::vector<Selector::Condition>& Selector::ConditionsOn(std::string_view label) {
  if (label == kChildLabel) return child_;
  return NamesChart(label) ? chart_ : dimension_;
}

}  // namespace gapless
