#include "common/ctl/text/amounts.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/base/units.h"

namespace gapless::ctl {

std::string ShowCount(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3;) digits.insert(end -= 3, 1, ',');
  return digits;
}

std::string Counted(uint64_t count, std::string_view noun, std::string_view plural) {
  std::string text = ShowCount(count) + " ";
  if (count == 1) return text.append(noun);
  return plural.empty() ? text.append(noun).append("s") : text.append(plural);
}

std::string ShowBytes(uint64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < kKiB) return absl::StrFormat("%d B", bytes);
  double count = static_cast<double>(bytes) / kKiB;
  size_t unit = 0;
  for (; count >= kKiB; ++unit) count /= kKiB;
  return absl::StrFormat("%.1f %s", count, kUnits.at(unit));
}

std::string ShowLength(Millis length) {
  using namespace std::chrono_literals;
  if (length <= 0ms) return "0s";
  const Millis step = length >= 24h ? 1h : length >= 1h ? 1min : length >= 1s ? 1s : 1ms;
  return FormatDuration(length - length % step);
}

std::string ShowSeconds(double seconds) {
  constexpr double kLongest = 1e15;
  return ShowLength(Millis(seconds > 0 ? std::llround(std::min(seconds, kLongest) * 1000) : 0));
}

std::string ShowShare(double share) {
  if (share >= 1) return "100%";
  return absl::StrFormat("%.1f%%", std::clamp(std::floor(share * 1000), 0.0, 999.0) / 10);
}

}  // namespace gapless::ctl
