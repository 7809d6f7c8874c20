#include "common/query/api_time.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/time/time.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::query {
namespace {

constexpr Time kBeforeAllTime = kAllTime.after;
constexpr Time kAfterAllTime = kAllTime.before + Millis(1);

std::optional<Time> ParseUnixSeconds(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double seconds = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc() || end != text.end() || !std::isfinite(seconds)) return std::nullopt;
  // Within kAllTime a double resolves microseconds, so rounding finds the written millisecond.
  const auto limit = static_cast<double>(ToUnixMillis(kAfterAllTime));
  return FromUnixMillis(std::llround(std::clamp(seconds * 1000, -limit, limit)));
}

std::optional<Time> ParseRfc3339(std::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, ToAbsl(text), &time, nullptr)) return std::nullopt;
  return FromUnixMillis(absl::ToUnixMillis(time));
}

absl::StatusOr<Time> ParseParameter(const char* name, std::string_view text, Time absent) {
  if (text.empty()) return absent;
  absl::StatusOr<Time> time = ParseApiTime(text);
  if (time.ok()) return time;
  return absl::InvalidArgumentError(absl::StrCat(name, ": ", time.status().message()));
}

}  // namespace

absl::StatusOr<Time> ParseApiTime(std::string_view text) {
  GAPLESS_ASSIGN_OR_RETURN(const Time time, ParseSignedApiTime(text));
  return std::max(time, kBeforeAllTime);
}

absl::StatusOr<Time> ParseSignedApiTime(std::string_view text) {
  std::optional<Time> time = ParseUnixSeconds(text);
  if (!time) time = ParseRfc3339(text);
  if (time) return std::clamp(*time, Time(-kAfterAllTime.time_since_epoch()), kAfterAllTime);
  const bool has_space = text.find(' ') != std::string_view::npos;
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(text), " is not a time: expected Unix seconds, or RFC 3339 as in 2030-01-31T12:00:00Z",
      has_space ? " (in a URL, write + as %2B)" : ""));
}

absl::StatusOr<TimeRange> ParseApiRange(std::string_view start, std::string_view end) {
  GAPLESS_ASSIGN_OR_RETURN(const Time first, ParseParameter("start", start, kBeforeAllTime));
  GAPLESS_ASSIGN_OR_RETURN(const Time last, ParseParameter("end", end, kAfterAllTime));
  if (last < first) {
    return absl::InvalidArgumentError(
        absl::StrCat("end ", Quoted(end), " is before start ", Quoted(start)));
  }
  return TimeRange::Closed(first, last).Intersect(kAllTime);
}

}  // namespace gapless::query
