#include "common/model/query_text.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"

namespace gapless {
namespace {

// The length of the escape whose backslash is followed by `kind`. Unlike C's, Go's are fixed.
size_t EscapeLength(char kind) {
  if (kind == 'U') return 10;
  if (kind == 'u') return 6;
  return kind == 'x' || absl::ascii_isdigit(kind) ? 4 : 2;
}

Matcher NameMatcher(std::string name) {
  return {std::string(kNameLabel), MatchOperator::kEqual, std::move(name)};
}

}  // namespace

std::string_view QueryText::Rest() {
  while (!rest_.empty() && (absl::ascii_isspace(rest_.front()) || rest_.front() == '#')) {
    Skip(rest_.front() == '#' ? std::min(rest_.find_first_of("\r\n"), rest_.size()) : 1);
  }
  return rest_;
}

bool QueryText::Take(std::string_view token) {
  if (!Rest().starts_with(token)) return false;
  Skip(token.size());
  return true;
}

std::string_view QueryText::TakeName(NameKind kind) {
  const std::string_view rest = Rest();
  const std::string_view name = rest.substr(0, PlainNameLength(rest, kind));
  Skip(name.size());
  return name;
}

absl::Status QueryText::Expected(std::string_view what) const {
  return absl::InvalidArgumentError(absl::StrCat("expected ", ToAbsl(what), ", found ",
                                                 rest_.empty() ? "the end" : Quoted(rest_)));
}

std::optional<MatchOperator> QueryText::TakeOperator() {
  if (Take("=~")) return MatchOperator::kRegex;
  if (Take("!~")) return MatchOperator::kNotRegex;
  if (Take("!=")) return MatchOperator::kNotEqual;
  if (Take("=")) return MatchOperator::kEqual;
  return std::nullopt;
}

absl::StatusOr<std::string> QueryText::TakeEscape(char quote) {
  const char kind = rest_.size() > 1 ? rest_[1] : '\0';
  const std::string_view escape = rest_.substr(0, EscapeLength(kind));
  const bool known =
      kind == quote || std::string_view("abfnrtv\\xuU0123").find(kind) != std::string_view::npos;
  std::string bytes;
  if (!known || !absl::CUnescape(ToAbsl(escape), &bytes) ||
      (bytes.size() != 1 && absl::ascii_tolower(kind) != 'u')) {
    return Expected("a known escape (double a regular expression's backslashes)");
  }
  Skip(escape.size());
  return bytes;
}

absl::StatusOr<std::string> QueryText::TakeString(std::string_view what) {
  if (!IsAtString()) return Expected(what);
  const char quote = rest_.front();
  const bool raw = quote == '`';
  Skip(1);
  std::string value;
  while (!rest_.starts_with(quote)) {
    if (rest_.empty() || (!raw && rest_.front() == '\n')) return Expected("a closing quote");
    if (!raw && rest_.front() == '\\') {
      GAPLESS_ASSIGN_OR_RETURN(const std::string bytes, TakeEscape(quote));
      value += bytes;
    } else {
      value += rest_.front();
      Skip(1);
    }
  }
  Skip(1);
  return value;
}

absl::StatusOr<Matcher> QueryText::TakeMatcher() {
  std::string name(TakeName(NameKind::kLabel));
  const bool quoted = name.empty();
  if (quoted) {
    GAPLESS_ASSIGN_OR_RETURN(name, TakeString("a label name or }"));
  }
  const std::optional<MatchOperator> op = TakeOperator();
  if (!op && quoted) return NameMatcher(std::move(name));
  if (!op) return Expected("=, !=, =~ or !~");
  GAPLESS_ASSIGN_OR_RETURN(std::string value, TakeString("a value in quotes"));
  return Matcher{std::move(name), *op, std::move(value)};
}

absl::StatusOr<std::vector<Matcher>> QueryText::TakeSelector() {
  std::vector<Matcher> matchers;
  if (const std::string_view name = TakeName(NameKind::kMetric); !name.empty()) {
    matchers.push_back(NameMatcher(std::string(name)));
  }
  if (Take("{")) {
    while (!Take("}")) {
      GAPLESS_ASSIGN_OR_RETURN(matchers.emplace_back(), TakeMatcher());
      if (!Take(",") && !rest_.starts_with('}')) return Expected("a comma or }");
    }
  } else if (matchers.empty()) {
    return Expected("a metric name or {");
  }
  return matchers;
}

}  // namespace gapless
