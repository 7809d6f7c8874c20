#include "common/ctl/commands/fields.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/base/status.h"
#include "common/ctl/text/amounts.h"
#include "common/ctl/text/dates.h"

namespace gapless::ctl {
namespace {

Millis MillisOf(int64_t seconds, int32_t nanos) {
  const int64_t limit = ToUnixMillis(kAllTime.before) / 1000 + 1;
  return Millis(std::clamp(seconds, -limit, limit) * 1000 + nanos / 1'000'000);
}

bool IsAbsent(const Timestamp& timestamp) { return TimeOf(timestamp) == Time(); }

}  // namespace

Time TimeOf(const Timestamp& timestamp) {
  return Time(MillisOf(timestamp.seconds(), timestamp.nanos()));
}

Millis LengthOf(const google::protobuf::Duration& duration) {
  return MillisOf(duration.seconds(), duration.nanos());
}

Timestamp ToTimestamp(Time time) {
  return google::protobuf::util::TimeUtil::MillisecondsToTimestamp(ToUnixMillis(time));
}

std::string ShowTime(const Timestamp& timestamp, absl::TimeZone zone) {
  return IsAbsent(timestamp) ? "" : FormatDate(TimeOf(timestamp), zone);
}

std::string ShowAge(const Timestamp& timestamp, Time now) {
  if (IsAbsent(timestamp)) return "";
  const Millis age = std::chrono::duration_cast<std::chrono::seconds>(now - TimeOf(timestamp));
  return age < Millis(0) ? "in " + ShowLength(-age) : ShowLength(age) + " ago";
}

ShownSpan::ShownSpan(const Timestamp& after, const Timestamp& before, absl::TimeZone zone) {
  const TimeRange range{TimeOf(after), TimeOf(before)};
  const bool has_start = range.after > kAllTime.after;
  const bool has_end = !IsAbsent(before) && range.before < kAllTime.before;
  from = has_start ? FormatDate(range.first(), zone) : "the beginning";
  to = has_end ? FormatDate(range.before, zone) : "no end";
  if (has_start && has_end) length = ShowLength(range.length());
}

std::string EnumWord(std::string_view name, std::string_view after) {
  const size_t found = name.find(after);
  if (found == std::string_view::npos || name.ends_with("_UNSPECIFIED")) return "";
  return absl::AsciiStrToLower(ToAbsl(name.substr(found + after.size())));
}

}  // namespace gapless::ctl
