#include "common/promql/number_text.h"

#include <fast_float/fast_float.h>

#include <array>
#include <charconv>
#include <cmath>

namespace gapless::promql {
namespace {

std::string TextIn(std::chars_format format, double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  std::array<char, 400> text{};
  return {text.begin(), std::to_chars(text.begin(), text.end(), value, format).ptr};
}

}  // namespace

std::string PlainText(double value) {
  std::string text = TextIn(std::chars_format::scientific, value);
  // For a large number, to_chars would write the exact digits where Prometheus has zeros.
  if (!std::isfinite(value) || std::abs(value) < 0x1p53) {
    return TextIn(std::chars_format::fixed, value);
  }
  const size_t length = std::stoul(text.substr(text.find('+') + 1)) + (value < 0 ? 2 : 1);
  text.resize(text.find('e'));
  std::erase(text, '.');
  text.resize(length, '0');
  return text;
}

std::string ShortText(double value) {
  const double size = std::abs(value);
  const bool is_plain = size == 0 || (size >= 1e-4 && size < 1e21);
  return is_plain ? PlainText(value) : TextIn(std::chars_format::scientific, value);
}

std::optional<double> ParseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace gapless::promql
