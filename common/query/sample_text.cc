#include "common/query/sample_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "common/model/plain_name.h"
#include "common/model/series_name.h"

namespace gapless::query {
namespace {

// Holds any double, and any 64-bit integer.
constexpr size_t kMaxNumberBytes = 24;
constexpr double kExactIntegersBelow = 0x1p53;

void AppendQuoted(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  out += '"';
}

void AppendLabel(Label label, std::string& out) {
  if (IsPlainName(label.name, NameKind::kLabel)) {
    out += label.name;
  } else {
    AppendQuoted(label.name, out);
  }
  out += '=';
  AppendQuoted(label.value, out);
}

char* WriteValue(double value, char* out) {
  if (std::isnan(value)) return std::copy_n("NaN", 3, out);
  if (std::isinf(value)) return std::copy_n(value > 0 ? "+Inf" : "-Inf", 4, out);
  if (std::abs(value) < kExactIntegersBelow) {
    // Most values are whole. As integers they print faster, and never as 1e+05.
    const auto whole = static_cast<int64_t>(value);
    if (ToBits(static_cast<double>(whole)) == ToBits(value)) {
      return std::to_chars(out, out + kMaxNumberBytes, whole).ptr;
    }
  }
  return std::to_chars(out, out + kMaxNumberBytes, value).ptr;
}

}  // namespace

std::string SeriesPrefix(std::span<const Label> labels) {
  const auto name_label = std::ranges::find(labels, kNameLabel, &Label::name);
  const std::string_view name = name_label == labels.end() ? "" : name_label->value;
  std::string prefix;
  char separator = '{';
  if (IsPlainName(name, NameKind::kMetric)) {
    prefix = name;
  } else {
    prefix += std::exchange(separator, ',');
    AppendQuoted(name, prefix);
  }
  for (const Label& label : labels) {
    if (label.name == kNameLabel || label.name == kKindLabel) continue;
    prefix += std::exchange(separator, ',');
    AppendLabel(label, prefix);
  }
  if (separator == ',') prefix += '}';
  return prefix;
}

std::string LabelsText(const Labels& labels) {
  std::string text;
  for (const Label label : labels) {
    text += text.empty() ? '{' : ',';
    AppendLabel(label, text);
  }
  return text.empty() ? text : text + '}';
}

void AppendValue(double value, std::string& out) {
  std::array<char, kMaxNumberBytes> number;
  out.append(number.data(), WriteValue(value, number.data()));
}

void AppendSampleLine(std::string_view prefix, Point point, std::string& out) {
  std::array<char, 2 * kMaxNumberBytes + 3> numbers;
  char* end = numbers.data();
  *end++ = ' ';
  end = WriteValue(FromBits(point.bits), end);
  *end++ = ' ';
  end = std::to_chars(end, end + kMaxNumberBytes, ToUnixMillis(point.time)).ptr;
  *end++ = '\n';
  out.append(prefix).append(numbers.data(), end - numbers.data());
}

}  // namespace gapless::query
