#include "child-svc/clock/boot_clock.h"

#include <ctime>

#include "absl/strings/ascii.h"
#include "common/base/clock.h"
#include "common/base/read_file.h"

namespace gapless::child {
namespace {

// Unlike the monotonic clock, it counts the time in which the machine is suspended.
Millis Uptime() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::floor<Millis>(std::chrono::seconds(time.tv_sec) +
                                    std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

BootClock BootClock::OfThisMachine() {
  constexpr size_t kMaxIdBytes = 64;
  std::string id = ReadFile("/proc/sys/kernel/random/boot_id", "boot_id", kMaxIdBytes).value_or("");
  absl::StripAsciiWhitespace(&id);
  return {std::move(id), WallNow, Uptime};
}

}  // namespace gapless::child
