#include "child-svc/netdata/fields.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include "child-svc/input/words.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/sample.h"

namespace gapless::child::netdata {
namespace {

// One number, with its most significant digit first.
std::optional<uint64_t> FromBase64(std::string_view digits) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (digits.empty()) return std::nullopt;
  uint64_t number = 0;
  for (const char c : digits) {
    const size_t digit = kDigits.find(c);
    if (digit == std::string_view::npos || number >> 58 != 0) return std::nullopt;
    number = number << 6 | digit;
  }
  return number;
}

std::optional<uint64_t> ToUnsigned(std::string_view word) {
  if (word.starts_with('#')) return FromBase64(word.substr(1));
  const bool is_hex = word.starts_with("0x");
  if (is_hex) word.remove_prefix(2);
  uint64_t number = 0;
  const char* const end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.begin(), end, number, is_hex ? 16 : 10);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

std::optional<double> ToDouble(std::string_view word) {
  if (word == "null") return std::numeric_limits<double>::quiet_NaN();
  if (word.starts_with('@')) {
    const std::optional<uint64_t> bits = FromBase64(word.substr(1));
    return bits ? std::optional(FromBits(*bits)) : std::nullopt;
  }
  double value = 0;
  const auto [stop, error] = fast_float::from_chars(word.begin(), word.end(), value);
  if (error == std::errc() && stop == word.end()) return value;
  const bool is_negative = word.starts_with('-');
  const std::optional<uint64_t> magnitude = ToUnsigned(word.substr(is_negative ? 1 : 0));
  if (!magnitude) return std::nullopt;
  return static_cast<double>(*magnitude) * (is_negative ? -1 : 1);
}

}  // namespace

Fields::Fields(std::string_view line) {
  for (SkipBlanks(line); !line.empty() && size_ < words_.size(); SkipBlanks(line)) {
    const char quote = line.front();
    if (quote != '"' && quote != '\'') {
      words_[size_++] = TakeWord(line);
      continue;
    }
    // Netdata escapes nothing, so only a quote before a blank ends the word.
    size_t end = 1;
    while (end < line.size() &&
           (line[end] != quote || (end + 1 < line.size() && !IsBlank(line[end + 1])))) {
      ++end;
    }
    words_[size_++] = line.substr(1, end - 1);
    line.remove_prefix(std::min(end + 1, line.size()));
  }
}

absl::StatusOr<Seconds> Fields::SecondsAt(size_t index) const {
  constexpr uint64_t kLast = ToUnixMillis(kAllTime.before) / 1000;
  const std::optional<uint64_t> seconds = ToUnsigned((*this)[index]);
  if (seconds && *seconds < kLast) return static_cast<Seconds>(*seconds);
  return absl::InvalidArgumentError("expected seconds, not " + Quoted((*this)[index]));
}

absl::StatusOr<double> Fields::ValueAt(size_t index) const {
  if (const std::optional<double> value = ToDouble((*this)[index])) return *value;
  return absl::InvalidArgumentError("expected a number, not " + Quoted((*this)[index]));
}

}  // namespace gapless::child::netdata
