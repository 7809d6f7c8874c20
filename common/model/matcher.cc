#include "common/model/matcher.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/plain_name.h"
#include "common/model/series_name.h"

namespace gapless {
namespace {

// The length of the escape whose backslash is followed by `kind`. Unlike C's, Go's are fixed.
size_t EscapeLength(char kind) {
  if (kind == 'U') return 10;
  if (kind == 'u') return 6;
  return kind == 'x' || absl::ascii_isdigit(kind) ? 4 : 2;
}

class MatcherParser {
 public:
  explicit MatcherParser(std::string_view text) : text_(text), rest_(text) {}

  absl::StatusOr<std::vector<Matcher>> Parse() {
    std::vector<Matcher> matchers;
    if (std::string name = TakeName(NameKind::kMetric); !name.empty()) {
      matchers.push_back(NameMatcher(std::move(name)));
    }
    if (Take("{")) {
      while (!Take("}")) {
        GAPLESS_ASSIGN_OR_RETURN(matchers.emplace_back(), TakeMatcher());
        if (!Take(",") && !rest_.starts_with('}')) return Expected("a comma or }");
      }
    } else if (matchers.empty()) {
      return Expected("a metric name or {");
    }
    SkipBlanks();
    if (!rest_.empty()) return Expected("the end of a series selector such as name{a=\"b\"}");
    return matchers;
  }

 private:
  static Matcher NameMatcher(std::string name) {
    return {std::string(kNameLabel), MatchOperator::kEqual, std::move(name)};
  }

  absl::Status Expected(const char* what) const {
    return absl::InvalidArgumentError(absl::StrCat("selector ", Quoted(text_), ": expected ", what,
                                                   ", found ",
                                                   rest_.empty() ? "the end" : Quoted(rest_)));
  }

  void SkipBlanks() {
    while (!rest_.empty() && (absl::ascii_isspace(rest_.front()) || rest_.front() == '#')) {
      rest_.remove_prefix(rest_.front() == '#' ? std::min(rest_.find('\n'), rest_.size()) : 1);
    }
  }

  bool Take(std::string_view token) {
    SkipBlanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string TakeName(NameKind kind) {
    SkipBlanks();
    std::string name(rest_.substr(0, PlainNameLength(rest_, kind)));
    rest_.remove_prefix(name.size());
    return name;
  }

  std::optional<MatchOperator> TakeOperator() {
    if (Take("=~")) return MatchOperator::kRegex;
    if (Take("!~")) return MatchOperator::kNotRegex;
    if (Take("!=")) return MatchOperator::kNotEqual;
    if (Take("=")) return MatchOperator::kEqual;
    return std::nullopt;
  }

  absl::StatusOr<std::string> TakeEscape(char quote) {
    const char kind = rest_.size() > 1 ? rest_[1] : '\0';
    const std::string_view escape = rest_.substr(0, EscapeLength(kind));
    const bool known =
        kind == quote || std::string_view("abfnrtv\\xuU0123").find(kind) != std::string_view::npos;
    std::string bytes;
    if (!known || !absl::CUnescape(ToAbsl(escape), &bytes) ||
        (bytes.size() != 1 && absl::ascii_tolower(kind) != 'u')) {
      return Expected("a known escape (double a regular expression's backslashes)");
    }
    rest_.remove_prefix(escape.size());
    return bytes;
  }

  absl::StatusOr<std::string> TakeString(const char* what) {
    SkipBlanks();
    if (rest_.find_first_of("\"'`") != 0) return Expected(what);
    const char quote = rest_.front();
    const bool raw = quote == '`';
    rest_.remove_prefix(1);
    std::string value;
    while (!rest_.starts_with(quote)) {
      if (rest_.empty() || (!raw && rest_.front() == '\n')) return Expected("a closing quote");
      if (!raw && rest_.front() == '\\') {
        GAPLESS_ASSIGN_OR_RETURN(const std::string bytes, TakeEscape(quote));
        value += bytes;
      } else {
        value += rest_.front();
        rest_.remove_prefix(1);
      }
    }
    rest_.remove_prefix(1);
    return value;
  }

  absl::StatusOr<Matcher> TakeMatcher() {
    std::string name = TakeName(NameKind::kLabel);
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

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

absl::StatusOr<std::vector<Matcher>> ParseMatchers(std::string_view selector) {
  if (selector.size() > kMaxSelectorBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a selector of ", selector.size(),
                                                   " bytes, and the limit is ", kMaxSelectorBytes));
  }
  return MatcherParser(selector).Parse();
}

}  // namespace gapless
