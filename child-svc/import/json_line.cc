#include "child-svc/import/json_line.h"

#include <simdjson.h>

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "child-svc/input/series_text.h"
#include "child-svc/input/text_line.h"
#include "child-svc/input/words.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

namespace json = simdjson::ondemand;

// About as many as fit into a line beside their timestamps.
constexpr size_t kMaxPoints = size_t{1} << 20;
// Stands for a NaN without quotes, until its neighbours are known. No text gives these bits.
constexpr uint64_t kBareNanBits = kPlainNanBits + 1;

absl::Status BadJson(simdjson::error_code error) {
  if (error == simdjson::UTF8_ERROR) return absl::InvalidArgumentError("the line is not UTF-8");
  return absl::InvalidArgumentError("the line is not one whole JSON object");
}

// Appends what JSON has for the escape at the start of `text`, and returns that escape's length.
size_t AppendEscape(std::string_view text, std::string& out) {
  const char kind = text.size() > 1 ? text[1] : '\0';
  const bool is_of_go = kind == 'a' || kind == 'v' || kind == 'x' || kind == 'U';
  size_t length = 2;
  if (kind == 'x') length = 4;
  if (kind == 'U') length = 10;
  const std::string_view escape = text.substr(0, length);
  std::string bytes;
  if (!is_of_go || !absl::CUnescape(ToAbsl(escape), &bytes)) {
    out += text.substr(0, 2);
    return text.substr(0, 2).size();
  }
  for (const char byte : bytes) {
    if (absl::ascii_isascii(byte)) {
      absl::StrAppend(&out, "\\u", absl::Hex(byte, absl::kZeroPad4));
    } else {
      out += byte;
    }
  }
  return escape.size();
}

void CopyWithJsonEscapes(std::string_view line, std::string& out) {
  out.clear();
  for (size_t at = line.find('\\'); at != std::string_view::npos; at = line.find('\\')) {
    out += line.substr(0, at);
    line.remove_prefix(at + AppendEscape(line.substr(at), out));
  }
  out += line;
}

std::string_view TokenOf(json::value value) {
  return ToStd(absl::StripTrailingAsciiWhitespace(ToAbsl(value.raw_json_token())));
}

absl::StatusOr<uint64_t> ParseJsonValue(std::string_view token) {
  // VictoriaMetrics exports its stale markers so.
  if (token == "null" || token == R"("null")") return kStaleMarkerBits;
  const bool is_quoted = token.size() > 1 && token.starts_with('"') && token.ends_with('"');
  if (is_quoted) token = token.substr(1, token.size() - 2);
  GAPLESS_ASSIGN_OR_RETURN(const Reading reading, ParseReading(token, TextDialect::kPrometheus));
  if (reading.time) return absl::InvalidArgumentError(Quoted(token) + " is not one number");
  return reading.bits == kPlainNanBits && !is_quoted ? kBareNanBits : reading.bits;
}

absl::StatusOr<Time> ParseJsonTime(std::string_view token) {
  int64_t millis = 0;
  const auto [end, error] = std::from_chars(token.begin(), token.end(), millis);
  // Programs that keep every number as a double may write 1700000000000.0.
  if (const std::string_view rest(end, token.end());
      error == std::errc() && (rest.empty() || rest == ".0")) {
    return FromUnixMillis(millis);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "timestamp ", Quoted(token), " is not a whole number of milliseconds since 1970"));
}

// vmctl writes Prometheus's stale marker as it writes any other NaN. Taken for a value, a marker
// would turn the sums and rates around it into NaN. Prometheus never stores two markers in a row,
// while a value that is NaN, such as an idle summary's, mostly stays so.
void TellMarkersFromNans(std::vector<Point>& points) {
  bool follows_nan = false;
  for (size_t i = 0; i < points.size(); ++i) {
    const bool is_nan = points[i].bits == kBareNanBits;
    const bool precedes_nan = i + 1 < points.size() && points[i + 1].bits == kBareNanBits;
    if (is_nan) points[i].bits = follows_nan || precedes_nan ? kPlainNanBits : kStaleMarkerBits;
    follows_nan = is_nan;
  }
}

}  // namespace

bool IsJsonLine(std::string_view line) {
  if (!line.starts_with('{')) return false;
  line.remove_prefix(1);
  SkipBlanks(line);
  const std::optional<size_t> length = line.starts_with('"') ? QuotedLength(line) : std::nullopt;
  if (!length) return false;
  line.remove_prefix(*length);
  SkipBlanks(line);
  return line.starts_with(':');
}

class JsonLineParser::Reader {
 public:
  Reader(std::vector<Label>& labels, std::vector<Point>& points)
      : labels_(labels), points_(points) {}

  absl::Status Read(std::string_view line) {
    labels_.clear();
    points_.clear();
    has_metric_ = false;
    values_ = times_ = std::nullopt;
    CopyWithJsonEscapes(line, text_);
    const size_t length = text_.size();
    text_.append(simdjson::SIMDJSON_PADDING, ' ');
    json::document document;
    json::object object;
    if (const auto error = parser_.iterate(text_.data(), length, text_.size()).get(document)) {
      return BadJson(error);
    }
    if (const auto error = document.get_object().get(object)) return BadJson(error);
    // A second object on the line would otherwise be passed over. This also finds brackets that do
    // not match, before anything relies on them.
    std::string_view whole;
    if (const auto error = object.raw_json().get(whole)) return BadJson(error);
    if (whole.size() < length) return BadJson(simdjson::TRAILING_CONTENT);
    document.rewind();
    if (const auto error = document.get_object().get(object)) return BadJson(error);

    GAPLESS_RETURN_IF_ERROR(ForEachField(
        object, [this](std::string_view key, json::value value) { return ReadField(key, value); }));
    if (!has_metric_ || !values_ || !times_) {
      return absl::InvalidArgumentError(R"(expected the keys "metric", "values" and "timestamps")");
    }
    if (*values_ != *times_) {
      return absl::InvalidArgumentError(
          absl::StrCat(*values_, " values, but ", *times_, " timestamps"));
    }
    TellMarkersFromNans(points_);
    return absl::OkStatus();
  }

 private:
  template <typename Visit>
  static absl::Status ForEachField(json::object& object, Visit visit) {
    for (auto field : object) {
      std::string_view key;
      json::value value;
      if (const auto error = field.unescaped_key().get(key)) return BadJson(error);
      if (const auto error = field.value().get(value)) return BadJson(error);
      GAPLESS_RETURN_IF_ERROR(visit(key, value));
    }
    return absl::OkStatus();
  }

  absl::Status ReadField(std::string_view key, json::value value) {
    if ((key == "metric" && has_metric_) || (key == "values" && values_) ||
        (key == "timestamps" && times_)) {
      return absl::InvalidArgumentError(Quoted(key) + " is repeated");
    }
    if (key == "metric") return ReadLabels(value);
    if (key == "values") return ReadColumn(key, value, ParseJsonValue, &Point::bits, values_);
    if (key == "timestamps") return ReadColumn(key, value, ParseJsonTime, &Point::time, times_);
    return absl::OkStatus();
  }

  absl::Status ReadLabels(json::value metric) {
    has_metric_ = true;
    json::object object;
    if (metric.get_object().get(object) != simdjson::SUCCESS) {
      return absl::InvalidArgumentError(R"("metric" is not an object of labels)");
    }
    return ForEachField(object, [this](std::string_view name, json::value value) {
      if (labels_.size() == kMaxLabels) {
        return absl::InvalidArgumentError(
            absl::StrCat("more labels than the limit of ", kMaxLabels));
      }
      if (value.get_string().get(labels_.emplace_back(Label{name}).value) != simdjson::SUCCESS) {
        return absl::InvalidArgumentError("label " + Quoted(name) + " is not a valid string");
      }
      return absl::OkStatus();
    });
  }

  // The tokens are read here and not by simdjson, which knows neither NaN nor integers past 64
  // bits.
  template <typename Field>
  absl::Status ReadColumn(std::string_view key, json::value column,
                          absl::StatusOr<Field> (*parse)(std::string_view), Field Point::* field,
                          std::optional<size_t>& count) {
    json::array array;
    if (column.get_array().get(array) != simdjson::SUCCESS) {
      return absl::InvalidArgumentError(Quoted(key) + " is not an array");
    }
    size_t index = 0;
    for (auto element : array) {
      json::value value;
      if (const auto error = element.get(value)) return BadJson(error);
      if (index == kMaxPoints) {
        return absl::InvalidArgumentError(absl::StrCat("more values than the limit of ", kMaxPoints,
                                                       ": export with max_rows_per_line=100000"));
      }
      if (index == points_.size()) points_.emplace_back();
      GAPLESS_ASSIGN_OR_RETURN(points_[index++].*field, parse(TokenOf(value)));
    }
    count = index;
    return absl::OkStatus();
  }

  std::vector<Label>& labels_;
  std::vector<Point>& points_;
  std::string text_;
  json::parser parser_;
  bool has_metric_ = false;
  std::optional<size_t> values_;  // How many the line has, once they are read.
  std::optional<size_t> times_;
};

JsonLineParser::JsonLineParser() = default;
JsonLineParser::~JsonLineParser() = default;

absl::Status JsonLineParser::Parse(std::string_view line) {
  if (!reader_) reader_ = std::make_unique<Reader>(labels_, points_);
  return reader_->Read(line);
}

}  // namespace gapless::child
