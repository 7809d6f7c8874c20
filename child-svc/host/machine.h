#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace gapless::child {

inline constexpr size_t kMaxProcFileBytes = size_t{4} << 20;

absl::StatusOr<std::string> ReadProcFile(const std::string& path);

// Where this process can read about the machine. A container has its own mounts, network and host
// name, and none of those may pass for the machine's.
struct Machine {
  std::string proc;      // --proc-dir, which may have only some files of the machine's /proc.
  std::string own_proc;  // This process's own /proc.
  // The directory in `proc` of the machine's first process, which has the machine's mounts and
  // network. Absent if `proc` shows a container's processes.
  std::optional<std::string> init;
  bool is_contained = false;  // This process is in a container.
  bool has_host_name = true;  // uname tells this process the machine's name.

  static Machine At(const std::string& proc_directory);
};

}  // namespace gapless::child
