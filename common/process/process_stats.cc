#include "common/process/process_stats.h"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "common/base/status.h"

namespace gapless::process {
namespace {

double SecondsOn(clockid_t clock) {
  timespec now{};
  GAPLESS_CHECK(clock_gettime(clock, &now) == 0);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

absl::StatusOr<double> ReadStartTime() {
  constexpr int kFieldsBetweenNameAndStart = 19;
  // Read once, since a start time that wobbles looks like a restart.
  static const double boot_time = SecondsOn(CLOCK_REALTIME) - SecondsOn(CLOCK_BOOTTIME);
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  // The program's name may have spaces and parentheses, so fields count from the last parenthesis.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < kFieldsBetweenNameAndStart; ++i) fields >> skipped;
  double ticks = 0;
  if (!(fields >> ticks)) return absl::UnavailableError("cannot read /proc/self/stat");
  return boot_time + ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

absl::StatusOr<uint64_t> CountOpenFds() {
  std::error_code error;
  uint64_t count = 0;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    ++count;
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list /proc/self/fd");
  return count - 1;  // Listing the directory takes a descriptor too.
}

}  // namespace

absl::StatusOr<ProcessStats> ReadProcessStats() {
  uint64_t total_pages = 0;
  uint64_t resident_pages = 0;
  uint64_t file_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> total_pages >> resident_pages >> file_pages)) {
    return absl::UnavailableError("cannot read /proc/self/statm");
  }
  const auto page_bytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  rlimit fds{};
  GAPLESS_CHECK(getrlimit(RLIMIT_NOFILE, &fds) == 0);
  ProcessStats stats{.cpu_seconds = SecondsOn(CLOCK_PROCESS_CPUTIME_ID),
                     .resident_bytes = resident_pages * page_bytes,
                     .anonymous_bytes = (resident_pages - file_pages) * page_bytes,
                     .max_fds = fds.rlim_cur};
  GAPLESS_ASSIGN_OR_RETURN(stats.open_fds, CountOpenFds());
  GAPLESS_ASSIGN_OR_RETURN(stats.start_time_seconds, ReadStartTime());
  return stats;
}

}  // namespace gapless::process
