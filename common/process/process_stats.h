#pragma once

#include <cstdint>

#include "absl/status/statusor.h"

namespace gapless::process {

struct ProcessStats {
  double cpu_seconds = 0;
  uint64_t resident_bytes = 0;
  uint64_t anonymous_bytes = 0;  // The resident memory that no file backs.
  uint64_t open_fds = 0;
  uint64_t max_fds = 0;
  double start_time_seconds = 0;  // Since the Unix epoch.
};

absl::StatusOr<ProcessStats> ReadProcessStats();

}  // namespace gapless::process
