#include "child-svc/input/text_line.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "child-svc/input/series_text.h"
#include "child-svc/input/words.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/plain_name.h"
#include "common/model/sample.h"

namespace gapless::child {
namespace {

constexpr size_t kNone = std::string_view::npos;

constexpr std::array<std::pair<std::string_view, MetricType>, 9> kTypeNames{{
    {"counter", MetricType::kCounter},
    {"gauge", MetricType::kGauge},
    {"histogram", MetricType::kHistogram},
    {"gaugehistogram", MetricType::kGaugeHistogram},
    {"summary", MetricType::kSummary},
    {"info", MetricType::kInfo},
    {"stateset", MetricType::kStateSet},
    {"untyped", MetricType::kUnknown},
    {"unknown", MetricType::kUnknown},
}};

// Removes a word that `parse` reads to its end, with the blanks after it.
template <typename Number, typename Parse>
std::optional<Number> TakeNumber(std::string_view& text, Parse parse) {
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  Number number{};
  const auto [end, error] = parse(text.begin() + (has_plus ? 1 : 0), text.end(), number);
  if (error != std::errc() || (end != text.end() && !IsBlank(*end))) return std::nullopt;
  text.remove_prefix(end - text.begin());
  SkipBlanks(text);
  return number;
}

std::optional<double> TakeDouble(std::string_view& text) {
  return TakeNumber<double>(text, [](const char* first, const char* last, double& value) {
    auto result = fast_float::from_chars(first, last, value);
    if (result.ec == std::errc::invalid_argument) return result;
    // As in Go, too small is zero and too large is an error. Versions of fast_float differ on both.
    const bool overflow = std::isinf(value) && !absl::ascii_isalpha(result.ptr[-1]);
    result.ec = overflow ? std::errc::result_out_of_range : std::errc();
    return result;
  });
}

// Most of std::from_chars goes on checks for overflow, which so few digits cannot reach.
std::from_chars_result ParseWhole(const char* first, const char* last, int64_t& number) {
  if (last - first > std::numeric_limits<int64_t>::digits10 || first == last) {
    return std::from_chars(first, last, number);
  }
  int64_t sum = 0;
  for (const char* next = first; next != last; ++next) {
    if (!absl::ascii_isdigit(*next)) return std::from_chars(first, last, number);
    sum = sum * 10 + (*next - '0');
  }
  number = sum;
  return {last, std::errc()};
}

std::optional<Time> TakeTime(std::string_view& text, TextDialect dialect) {
  if (dialect == TextDialect::kPrometheus) {
    const auto millis = TakeNumber<int64_t>(text, ParseWhole);
    return millis ? std::optional(FromUnixMillis(*millis)) : std::nullopt;
  }
  const std::optional<double> seconds = TakeDouble(text);
  if (!seconds || !(std::abs(*seconds * 1000) < 0x1p63)) return std::nullopt;
  // The nearest double to 1.001 lies below it, so cutting it off at once would lose a millisecond.
  // Until the year 2242, it is within half a microsecond of what was written.
  double whole = 0;
  const int64_t micros = std::llround(std::modf(*seconds, &whole) * 1e6);
  return FromUnixMillis(static_cast<int64_t>(whole) * 1000 + micros / 1000);
}

uint64_t BitsOf(double value) { return std::isnan(value) ? kPlainNanBits : ToBits(value); }

absl::Status BadValue(std::string_view text) {
  const std::string_view word = TakeWord(text);
  if (word.empty()) return absl::InvalidArgumentError("no value after the series");
  const char* advice = "expected one such as 12, -0.5, 1e9, NaN or +Inf, within a double's range";
  if (word.find(',') > 0 && word.find(',') < word.size() - 1) {
    advice = "write a decimal comma as a point, and no thousands separators";
  }
  return absl::InvalidArgumentError(
      absl::StrCat("value ", Quoted(word), " is not a number: ", advice));
}

absl::Status BadTime(std::string_view text, TextDialect dialect) {
  const std::string_view word = TakeWord(text);
  const char* problem = "is not a whole number of milliseconds since 1970";
  if (dialect == TextDialect::kOpenMetrics) {
    problem = "is not a number of seconds since 1970";
  } else if (word.find('.') != kNone && word.find_first_not_of("0123456789.") == kNone) {
    problem = "has a fraction, so it may be seconds; whole milliseconds are expected";
  }
  return absl::InvalidArgumentError(absl::StrCat("timestamp ", Quoted(word), " ", problem));
}

// "# {labels} value [seconds]"
bool IsExemplar(std::string_view text) {
  if (TakeWord(text) != "#" || !text.starts_with('{')) return false;
  text.remove_prefix(LengthThroughBrace(text));
  SkipBlanks(text);
  if (!TakeDouble(text)) return false;
  return text.empty() || (TakeDouble(text) && text.empty());
}

absl::StatusOr<MetricType> ParseType(std::string_view text) {
  for (const auto& [name, type] : kTypeNames) {
    if (name == text) return type;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(text), " is not a type: expected counter, gauge, histogram, summary or untyped"));
}

absl::StatusOr<std::string> ParseHelp(std::string_view text, TextDialect dialect) {
  if (!IsValidUtf8(text)) return absl::InvalidArgumentError("the help text is not valid UTF-8");
  std::string help = Unescape(text, /*escaped_quotes=*/dialect == TextDialect::kOpenMetrics);
  help.resize(CutHelp(help).size());
  return help;
}

absl::StatusOr<std::string> TakeFamily(std::string_view& text) {
  const std::optional<size_t> length = text.starts_with('"') ? QuotedLength(text) : std::nullopt;
  if (!length) {
    const std::string_view word = TakeWord(text);
    const size_t plain = PlainNameLength(word, NameKind::kMetric);
    // Prometheus lets stray ASCII after a name pass, as in "a.b", and nothing else.
    if (plain == word.size() || (plain > 0 && absl::ascii_isascii(word[plain]))) {
      return std::string(word);
    }
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(word), " is not a metric name: one that is not [a-zA-Z0-9_:]* needs double quotes"));
  }
  std::string family = Unescape(text.substr(1, *length - 2), /*escaped_quotes=*/true);
  text.remove_prefix(*length);
  SkipBlanks(text);
  return family;
}

}  // namespace

std::string_view TrimLine(std::string_view line) {
  line = WithoutUtf8Mark(line);
  while (!line.empty() && (IsBlank(line.back()) || line.back() == '\r')) line.remove_suffix(1);
  SkipBlanks(line);
  return line;
}

size_t LengthThroughBrace(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '}') return i + 1;
    if (text[i] == '"') i += QuotedLength(text.substr(i)).value_or(text.size()) - 1;
  }
  return text.size();
}

std::string_view SeriesTextOf(std::string_view line) {
  // Only an exemplar has braces of its own, so without one the labels need no scan.
  if (line.find('#') == kNone) {
    const auto* brace = static_cast<const char*>(memrchr(line.data(), '}', line.size()));
    if (brace != nullptr) return line.substr(0, brace + 1 - line.data());
  }
  const std::string_view name = line.substr(0, PlainNameLength(line, NameKind::kMetric));
  std::string_view rest = line.substr(name.size());
  // Prometheus needs no blank before a sign or a point: "m-1" is a sample.
  if (rest.empty() || (!IsBlank(rest.front()) && TakeDouble(rest))) return name;
  SkipBlanks(rest);
  const bool has_blank = rest.size() + name.size() < line.size();
  if (has_blank && !rest.starts_with('{')) return name;
  return line.substr(0, LengthThroughBrace(line));
}

absl::StatusOr<Reading> ParseReading(std::string_view text, TextDialect dialect) {
  SkipBlanks(text);
  const std::optional<double> value = TakeDouble(text);
  if (!value) return BadValue(text);
  Reading reading{.bits = BitsOf(*value)};
  if (!text.empty() && text.front() != '#') {
    std::string_view rest = text;
    reading.time = TakeTime(rest, dialect);
    if (!reading.time) return BadTime(text, dialect);
    text = rest;
  }
  if (text.empty()) return reading;
  reading.has_exemplar = IsExemplar(text);
  if (reading.has_exemplar && dialect == TextDialect::kOpenMetrics) return reading;
  return absl::InvalidArgumentError(
      absl::StrCat("unexpected ", Quoted(text), " after the sample",
                   reading.has_exemplar ? ": only OpenMetrics has exemplars" : ""));
}

absl::StatusOr<ExemplarReading> ParseExemplar(std::string_view text) {
  const auto in_exemplar = [](const absl::Status& status) {
    return absl::InvalidArgumentError(absl::StrCat("in the exemplar, ", status.message()));
  };
  text.remove_prefix(std::min(text.find('{'), text.size()));
  const size_t length = LengthThroughBrace(text);
  SeriesParser parser;
  if (const absl::Status parsed = parser.Parse(text.substr(0, length)); !parsed.ok()) {
    return in_exemplar(parsed);
  }
  absl::StatusOr<Labels> labels = Labels::From(parser.labels());
  if (!labels.ok()) return in_exemplar(labels.status());
  const auto reading = ParseReading(text.substr(length), TextDialect::kOpenMetrics);
  if (!reading.ok()) return in_exemplar(reading.status());
  return ExemplarReading{{*std::move(labels), reading->bits}, reading->time};
}

absl::StatusOr<Comment> ParseComment(std::string_view line, TextDialect dialect) {
  Comment comment;
  if (TakeWord(line) != "#") return comment;
  const std::string_view keyword = TakeWord(line);
  if (line.empty()) {
    if (keyword == "EOF" && dialect == TextDialect::kOpenMetrics)
      comment.kind = Comment::Kind::kEnd;
  } else if (keyword == "HELP") {
    comment.kind = Comment::Kind::kHelp;
    GAPLESS_ASSIGN_OR_RETURN(comment.family, TakeFamily(line));
    GAPLESS_ASSIGN_OR_RETURN(comment.metadata.help, ParseHelp(line, dialect));
  } else if (keyword == "TYPE") {
    comment.kind = Comment::Kind::kType;
    GAPLESS_ASSIGN_OR_RETURN(comment.family, TakeFamily(line));
    GAPLESS_ASSIGN_OR_RETURN(comment.metadata.type, ParseType(line));
  }
  return comment;
}

}  // namespace gapless::child
