#include "parent-svc/status_page/search.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/model/series_name.h"

namespace gapless::status_page {
namespace {

constexpr size_t kMaxSearchRegexBytes = size_t{1} << 20;

// Without quotes, the half-typed cpu="0 finds the same as cpu=0.
std::string Folded(std::string_view text) {
  return absl::AsciiStrToLower(absl::StrReplaceAll(ToAbsl(text), {{"\"", ""}}));
}

// Takes the matchers out of `text`, and gives them as a selector.
std::string TakeMatchers(std::string& text) {
  static const RE2 kMatcher(R"re(((?:[a-zA-Z_]\w*|"(?:[^"\\]|\\.)*")\s*(?:=~|!~|!=|=)\s*)re"
                            R"re((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')))re");
  std::string selector = "{";
  re2::StringPiece rest(text);
  for (std::string matcher; RE2::FindAndConsume(&rest, kMatcher, &matcher);) {
    selector += matcher + ",";
  }
  RE2::GlobalReplace(&text, kMatcher, " ");
  return selector + "}";
}

}  // namespace

absl::StatusOr<Search> Search::Parse(std::string_view text) {
  const bool is_selector = absl::StrContains(ToAbsl(text), '{') && ParseMatchers(text).ok();
  std::string words(is_selector ? "" : text);
  const std::string selector = is_selector ? std::string(text) : TakeMatchers(words);
  Search search;
  GAPLESS_ASSIGN_OR_RETURN(search.selector_, Selector::Parse(selector, kMaxSearchRegexBytes));
  search.words_ = absl::StrSplit(Folded(words), absl::ByAnyChar(" \t\r\n,{}"), absl::SkipEmpty());
  return search;
}

bool Search::MatchesChild(std::string_view name, const Labels& labels) const {
  // A child's labels may have any name, also one that would name a chart.
  return selector_.MatchesChild(name) && selector_.MatchesChart(labels) &&
         selector_.MatchesDimension(labels) && HasWords(labels, name);
}

bool Search::MatchesPart(std::string_view child, const store::Part& part) const {
  const auto matches = [&](const store::Dimension& series) {
    return selector_.MatchesDimension(series.labels);
  };
  const Labels& chart = part.chart().labels;
  return selector_.MatchesChild(child) && selector_.MatchesChart(chart) && HasWords(chart, "") &&
         (part.dimensions().empty() ? selector_.MatchesDimension({})
                                    : std::ranges::any_of(part.dimensions(), matches));
}

bool Search::HasWords(const Labels& labels, std::string_view name) const {
  if (words_.empty()) return true;
  std::string text(name);
  for (const Label label : labels) {
    text += ' ';
    if (label.name != kNameLabel) text.append(label.name).append("=");
    text += label.value;
  }
  text = Folded(text);
  return std::ranges::all_of(
      words_, [&](const std::string& word) { return absl::StrContains(text, word); });
}

}  // namespace gapless::status_page
