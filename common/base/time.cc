#include "common/base/time.h"

#include "absl/time/time.h"

namespace gapless {

std::string FormatTime(Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(ToUnixMillis(time)),
                          absl::UTCTimeZone());
}

}  // namespace gapless
