#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/base/time.h"

namespace gapless::ctl {

// What a date names, with both ends included: a month, a day, or one millisecond.
struct Period {
  Time first;
  Time last;

  friend bool operator==(const Period&, const Period&) = default;
};

// Reads a date as people type it; docs/gaplessctl.md has the forms. One that names no zone is in
// `zone`. Whatever can be read in two ways is an error, which says what to write instead.
absl::StatusOr<Period> ParseDate(std::string_view text, Time now, absl::TimeZone zone);

// Such as "2026-03-01 14:00:00 CET", with milliseconds if there are any. ParseDate reads it back.
std::string FormatDate(Time time, absl::TimeZone zone);

}  // namespace gapless::ctl
