#include "common/query_api/params.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/promql/number_text.h"
#include "common/query/api_time.h"

namespace gapless::query_api {

absl::Status InvalidParam(std::string_view name, std::string_view fault) {
  return absl::InvalidArgumentError(
      absl::StrCat("invalid parameter \"", ToAbsl(name), "\": ", ToAbsl(fault)));
}

std::optional<Millis> ParseApiDuration(std::string_view text) {
  // Prometheus counts nanoseconds in 64 bits, which last 292 years.
  constexpr double kMaxNanos = 0x1p63;
  constexpr auto kLongest = std::chrono::floor<Millis>(std::chrono::nanoseconds::max());
  if (const std::optional<double> seconds = promql::ParseNumber(text)) {
    const double nanos = *seconds * 1e9;
    if (std::isnan(nanos) || std::abs(nanos) >= kMaxNanos) return std::nullopt;
    return std::chrono::duration_cast<Millis>(
        std::chrono::nanoseconds(static_cast<int64_t>(nanos)));
  }
  const std::optional<Millis> duration = ParseDuration(text);
  return duration <= kLongest ? duration : std::nullopt;
}

std::string Params::Text(std::string_view name) const {
  std::vector<std::string> values = All(name);
  return values.empty() ? "" : std::move(values.front());
}

absl::StatusOr<std::optional<int64_t>> Params::Integer(std::string_view name) const {
  const std::string text = Text(name);
  if (text.empty()) return std::nullopt;
  int64_t number = 0;
  if (absl::SimpleAtoi(text, &number)) return number;
  return InvalidParam(name, Quoted(text) + " is not a whole number");
}

absl::StatusOr<std::optional<Millis>> Params::Duration(std::string_view name) const {
  const std::string text = Text(name);
  if (text.empty()) return std::nullopt;
  if (const std::optional<Millis> duration = ParseApiDuration(text)) return duration;
  return InvalidParam(name, Quoted(text) + " is not a duration: expected seconds, or as in 1h30m");
}

absl::StatusOr<Time> Params::Moment(std::string_view name, std::optional<Time> absent) const {
  const std::string text = Text(name);
  if (text.empty() && absent) return *absent;
  if (text.empty()) return InvalidParam(name, "it is missing");
  absl::StatusOr<Time> time = query::ParseSignedApiTime(text);
  if (!time.ok()) return InvalidParam(name, MessageOf(time.status()));
  if (std::chrono::abs(time->time_since_epoch()) <= kAllTime.length()) return time;
  return InvalidParam(name, Quoted(text) + " is over 2,229 years from 1970; is it in seconds?");
}

absl::StatusOr<size_t> Params::Limit() const {
  GAPLESS_ASSIGN_OR_RETURN(const std::optional<int64_t> given, Integer("limit"));
  const int64_t limit = given.value_or(0);
  if (limit < 0) return InvalidParam("limit", "limit must be non-negative");
  return limit == 0 ? SIZE_MAX : static_cast<size_t>(limit);
}

absl::StatusOr<TimeRange> Params::Range() const {
  const auto read = [&](std::string_view name, Time absent) -> absl::StatusOr<Time> {
    const std::string text = Text(name);
    if (text.empty()) return absent;
    absl::StatusOr<Time> time = query::ParseApiTime(text);
    if (time.ok()) return time;
    return InvalidParam(name, MessageOf(time.status()));
  };
  GAPLESS_ASSIGN_OR_RETURN(const Time start, read("start", kAllTime.after));
  GAPLESS_ASSIGN_OR_RETURN(const Time end, read("end", kAllTime.before + Millis(1)));
  return TimeRange::Closed(start, end);
}

}  // namespace gapless::query_api
