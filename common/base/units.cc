#include "common/base/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "common/base/status.h"

namespace gapless {
namespace {

struct Unit {
  const char* name;
  uint64_t factor;
};

constexpr uint64_t kDayMillis = 86'400'000;
constexpr auto kTimeUnits = std::to_array<Unit>({{"y", 365 * kDayMillis},
                                                 {"w", 7 * kDayMillis},
                                                 {"d", kDayMillis},
                                                 {"h", 3'600'000},
                                                 {"m", 60'000},
                                                 {"s", 1000},
                                                 {"ms", 1}});
constexpr auto kSizeUnits = std::to_array<Unit>({{"TiB", 1024 * kGiB},
                                                 {"TB", 1'000'000'000'000},
                                                 {"GiB", kGiB},
                                                 {"GB", 1'000'000'000},
                                                 {"MiB", kMiB},
                                                 {"MB", 1'000'000},
                                                 {"KiB", kKiB},
                                                 {"kB", 1000},
                                                 {"B", 1}});

absl::string_view TakeWhile(std::string_view& text, bool (*matches)(unsigned char)) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, matches));
  text.remove_prefix(taken.size());
  return ToAbsl(taken);
}

}  // namespace

std::optional<Millis> ParseDuration(std::string_view text) {
  if (text == "0") return Millis(0);
  const auto limit = static_cast<uint64_t>(kAllTime.length().count());
  uint64_t total = 0;
  const auto* unit = kTimeUnits.begin();
  do {
    uint64_t count = 0;
    if (!absl::SimpleAtoi(TakeWhile(text, absl::ascii_isdigit), &count)) return std::nullopt;
    const absl::string_view name = TakeWhile(text, absl::ascii_isalpha);
    unit = std::find_if(unit, kTimeUnits.end(), [&](const Unit& u) { return name == u.name; });
    if (unit == kTimeUnits.end() || count > (limit - total) / unit->factor) return std::nullopt;
    total += count * unit->factor;
    ++unit;
  } while (!text.empty());
  return Millis(total);
}

std::string FormatDuration(Millis duration) {
  if (duration <= Millis(0)) return "0";
  auto rest = static_cast<uint64_t>(duration.count());
  std::string text;
  for (const Unit& unit : kTimeUnits) {
    if (unit.factor > kDayMillis || rest < unit.factor) continue;
    absl::StrAppend(&text, rest / unit.factor, unit.name);
    rest %= unit.factor;
  }
  return text;
}

std::optional<uint64_t> ParseSize(std::string_view text) {
  const absl::string_view digits =
      TakeWhile(text, [](unsigned char c) { return absl::ascii_isdigit(c) || c == '.'; });
  if (text.starts_with(' ')) text.remove_prefix(1);
  const std::string name =
      absl::StrCat(ToAbsl(text), text.empty() || text.back() == 'i' ? "B" : "");
  const auto* unit = std::ranges::find_if(
      kSizeUnits, [&](const Unit& u) { return absl::EqualsIgnoreCase(name, u.name); });
  double count = 0;
  if (unit == kSizeUnits.end() || !absl::SimpleAtod(digits, &count)) return std::nullopt;
  // "1.000" is a thousand in some countries, and no count of bytes has a fraction.
  if (unit->factor == 1 && absl::StrContains(digits, '.')) return std::nullopt;
  const double bytes = std::ceil(count * static_cast<double>(unit->factor));
  if (bytes >= static_cast<double>(std::numeric_limits<int64_t>::max())) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

std::string FormatSize(uint64_t bytes) {
  if (bytes == 0) return "0";
  const auto* unit =
      std::ranges::find_if(kSizeUnits, [&](const Unit& u) { return bytes % u.factor == 0; });
  return absl::StrCat(bytes / unit->factor, unit->name);
}

}  // namespace gapless
