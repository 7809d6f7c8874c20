#pragma once

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/timestamp.pb.h>

#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "common/base/time.h"

// The fields that many answers have, as text for people.
namespace gapless::ctl {

using google::protobuf::Timestamp;

Time TimeOf(const Timestamp& timestamp);
Millis LengthOf(const google::protobuf::Duration& duration);
Timestamp ToTimestamp(Time time);

// Empty for a time that is absent.
std::string ShowTime(const Timestamp& timestamp, absl::TimeZone zone);
// Such as "3m5s ago". Empty for a time that is absent.
std::string ShowAge(const Timestamp& timestamp, Time now);

// The span (after, before], shown with both ends included.
struct ShownSpan {
  ShownSpan(const Timestamp& after, const Timestamp& before, absl::TimeZone zone);

  std::string from;
  std::string to;
  std::string length;  // Empty if the span has an open end.
};

// "not_collected" for COVERAGE_STATE_NOT_COLLECTED after "STATE_". Empty for UNSPECIFIED.
std::string EnumWord(std::string_view name, std::string_view after);

}  // namespace gapless::ctl
