#include "common/query_api/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "common/promql/histogram/float_histogram.h"
#include "common/promql/number_text.h"

namespace gapless::query_api {
namespace {

// Of a time or a float, with its quotes.
constexpr size_t kMaxNumberBytes = 32;

char* PutTimestamp(Time time, char* out) {
  int64_t millis = ToUnixMillis(time);
  if (millis < 0) {
    *out++ = '-';
    millis = -millis;
  }
  out = std::to_chars(out, out + kMaxNumberBytes, millis / 1000).ptr;
  if (millis % 1000 == 0) return out;
  std::to_chars(out, out + 4, 1000 + millis % 1000);
  *out = '.';
  return out + 4;
}

char* PutFloat(double value, char* out) {
  char* const end = out + kMaxNumberBytes;
  const double size = std::abs(value);
  *out++ = '"';
  if (size >= 1e-6 && size < 0x1p53) {
    const auto whole = static_cast<int64_t>(value);
    out = static_cast<double>(whole) == value
              ? std::to_chars(out, end, whole).ptr
              : std::to_chars(out, end, value, std::chars_format::fixed).ptr;
  } else if (value == 0) {
    if (std::signbit(value)) *out++ = '-';
    *out++ = '0';
  } else if (std::isfinite(value) && (size < 1e-6 || size >= 1e21)) {
    out = std::to_chars(out, end, value, std::chars_format::scientific).ptr;
  } else {
    out = std::ranges::copy(promql::PlainText(value), out).out;
  }
  *out++ = '"';
  return out;
}

bool NeedsCare(char c) {
  return static_cast<uint8_t>(c) < 0x20 || static_cast<uint8_t>(c) >= 0x80 || c == '"' || c == '\\';
}

// The API's number for which of its bounds a bucket includes.
std::string_view BoundaryRule(const promql::FloatHistogram::Interval& bucket) {
  if (bucket.has_lower) return bucket.has_upper ? "3" : "1";
  return bucket.has_upper ? "0" : "2";
}

}  // namespace

Json& Json::Next() {
  const char last = text_.empty() ? last_flushed_ : text_.back();
  if (last != '[' && last != '{') text_ += ',';
  return *this;
}

Json& Json::String(std::string_view text) {
  text_ += '"';
  while (true) {
    const size_t plain = std::ranges::find_if(text, NeedsCare) - text.begin();
    text_ += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) return Raw("\"");
    const std::optional<Utf8Character> character = FirstCharacter(text);
    if (!character) {
      text_ += "\\ufffd";
    } else if (character->code_point < 0x20) {
      absl::StrAppendFormat(&text_, "\\u%04x", character->code_point);
    } else {
      if (character->bytes.size() == 1) text_ += '\\';
      text_ += character->bytes;
    }
    text.remove_prefix(character ? character->bytes.size() : 1);
  }
}

Json& Json::Strings(std::span<const std::string> texts) {
  Raw("[");
  for (const std::string& text : texts) Next().String(text);
  return Raw("]");
}

Json& Json::Object(const Labels& labels) {
  Raw("{");
  for (const Label label : labels) Next().String(label.name).Raw(":").String(label.value);
  return Raw("}");
}

Json& Json::Timestamp(Time time) {
  std::array<char, kMaxNumberBytes + 1> room;
  return Raw({room.data(), PutTimestamp(time, room.data())});
}

Json& Json::Float(double value) {
  std::array<char, kMaxNumberBytes + 1> room;
  return Raw({room.data(), PutFloat(value, room.data())});
}

Json& Json::Pair(Point point) {
  std::array<char, 3 * kMaxNumberBytes> room;
  char* out = room.data();
  *out++ = '[';
  out = PutTimestamp(point.time, out);
  *out++ = ',';
  out = PutFloat(FromBits(point.bits), out);
  *out++ = ']';
  return Raw({room.data(), out});
}

Json& Json::Pair(const promql::HistogramPoint& point) {
  const promql::FloatHistogram& histogram = *point.histogram;
  Raw("[").Timestamp(point.time).Raw(R"(,{"count":)").Float(histogram.count);
  Raw(R"(,"sum":)").Float(histogram.sum);
  const std::vector<promql::FloatHistogram::Interval> buckets = histogram.Intervals();
  if (buckets.empty()) return Raw("}]");
  Raw(R"(,"buckets":[)");
  for (const promql::FloatHistogram::Interval& bucket : buckets) {
    Next().Raw("[").Raw(BoundaryRule(bucket)).Raw(",").Float(bucket.lower).Raw(",");
    Float(bucket.upper).Raw(",").Float(bucket.count).Raw("]");
  }
  return Raw("]}]");
}

absl::Status Json::Flush(const http::ByteSink& sink) {
  if (text_.empty()) return absl::OkStatus();
  last_flushed_ = text_.back();
  absl::Status status = sink(text_);
  text_.clear();
  return status;
}

}  // namespace gapless::query_api
