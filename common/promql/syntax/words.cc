#include "common/promql/syntax/words.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/promql/engine.h"
#include "common/promql/number_text.h"

namespace gapless::promql {
namespace {

// A word stands before those that it starts with.
constexpr auto kOperatorWords = std::to_array<OperatorWord>({
    {"or", Operator::kOr, 1},
    {"and", Operator::kAnd, 2},
    {"unless", Operator::kUnless, 2},
    {"==", Operator::kEqual, 3},
    {"!=", Operator::kNotEqual, 3},
    {"<=", Operator::kLessOrEqual, 3},
    {">=", Operator::kGreaterOrEqual, 3},
    {"</", Operator::kTrimUpper, 3},
    {">/", Operator::kTrimLower, 3},
    {"<", Operator::kLess, 3},
    {">", Operator::kGreater, 3},
    {"+", Operator::kAdd, 4},
    {"-", Operator::kSubtract, 4},
    {"*", Operator::kMultiply, 5},
    {"/", Operator::kDivide, 5},
    {"%", Operator::kModulo, 5},
    {"atan2", Operator::kAtan2, 5},
    {"^", Operator::kPower, kPowerPrecedence},
});

bool IsHex(std::string_view text) { return absl::StartsWithIgnoreCase(ToAbsl(text), "0x"); }

// All that may belong to the number at the start of `text`.
std::string_view NumberAt(std::string_view text) {
  size_t length = 0;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool is_sign_of_exponent = (c == '+' || c == '-') && !IsHex(text) && length > 0 &&
                                     absl::ascii_tolower(text[length - 1]) == 'e';
    if (!absl::ascii_isalnum(c) && c != '.' && c != '_' && !is_sign_of_exponent) break;
  }
  return text.substr(0, length);
}

std::optional<double> ParseWhole(std::string_view digits, int base) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return static_cast<double>(number);
}

// `word` starts with a digit or a dot.
std::optional<double> ValueOfNumber(std::string_view word) {
  if (const std::optional<Millis> duration = ParseDuration(word)) {
    return std::chrono::duration<double>(*duration).count();
  }
  std::string digits;
  for (size_t i = 0; i < word.size(); ++i) {
    const bool separates_digits = word[i] == '_' && i + 1 < word.size() &&
                                  absl::ascii_isalnum(word[i - 1]) &&
                                  absl::ascii_isxdigit(word[i + 1]);
    if (!separates_digits) digits += word[i];
  }
  if (IsHex(digits)) return ParseWhole(std::string_view(digits).substr(2), 16);
  if (const auto octal = ParseWhole(digits, 8); octal && digits.starts_with('0')) return octal;
  const std::optional<double> number = ParseNumber(digits);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace

bool TakeKeyword(QueryText& text, std::string_view keyword) {
  text.Rest();
  QueryText ahead = text;
  if (!absl::EqualsIgnoreCase(ToAbsl(ahead.TakeName(NameKind::kMetric)), ToAbsl(keyword))) {
    return false;
  }
  text = ahead;
  return true;
}

bool TakeKeywordBeforeList(QueryText& text, std::string_view keyword) {
  QueryText ahead = text;
  if (!TakeKeyword(ahead, keyword) || !ahead.Rest().starts_with('(')) return false;
  text = ahead;
  return true;
}

absl::Status Expect(QueryText& text, std::string_view token) {
  return text.Take(token) ? absl::OkStatus() : text.Expected(token);
}

const OperatorWord* TakeOperator(QueryText& text, int precedence) {
  text.Rest();
  for (const OperatorWord& word : kOperatorWords) {
    QueryText ahead = text;
    const bool is_keyword = absl::ascii_isalpha(word.text.front());
    if (!(is_keyword ? TakeKeyword(ahead, word.text) : ahead.Take(word.text))) continue;
    if (word.precedence < precedence) break;
    text = ahead;
    return &word;
  }
  return nullptr;
}

bool IsAtNumber(QueryText text) {
  const std::string_view rest = text.Rest();
  return !rest.empty() && (absl::ascii_isdigit(rest.front()) || rest.front() == '.' ||
                           TakeKeyword(text, "inf") || TakeKeyword(text, "nan"));
}

absl::StatusOr<double> TakeNumber(QueryText& text) {
  if (TakeKeyword(text, "inf")) return std::numeric_limits<double>::infinity();
  if (TakeKeyword(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  const std::string_view word = NumberAt(text.Rest());
  const std::optional<double> value = IsAtNumber(text) ? ValueOfNumber(word) : std::nullopt;
  if (!value) return text.Expected("a number, or a duration such as 1h30m");
  text.Skip(word.size());
  return *value;
}

absl::Status Experimental(std::string_view what) {
  return absl::UnimplementedError(
      absl::StrCat(ToAbsl(what), " is experimental in Prometheus, and is not supported"));
}

absl::Status CheckDepth(size_t depth) {
  if (depth <= kMaxDepth) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the expression is nested deeper than the limit of ", kMaxDepth));
}

}  // namespace gapless::promql
