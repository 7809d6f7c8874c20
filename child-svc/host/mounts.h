#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gapless::child {

// Further file systems are left out.
inline constexpr size_t kMaxFileSystems = 1024;

// A line of /proc/PID/mountinfo.
struct Mount {
  std::string id;
  std::string device_number;  // As in 8:1. It identifies the file system in every namespace.
  std::string root;           // The directory of the file system that is mounted.
  std::string point;
  std::string type;
  std::string source;
  bool is_mount_read_only = false;
  bool is_device_read_only = false;
  bool has_project_quota = false;
};

absl::StatusOr<std::vector<Mount>> ParseMounts(std::string_view mountinfo);

// A mount through which this process may reach a file system.
struct MountPath {
  std::string path;
  std::string mount_id;  // The path leads to another if something is mounted over it.

  friend bool operator==(const MountPath&, const MountPath&) = default;
};

// One of the machine's mounts, and where to measure it.
struct FileSystem {
  Mount mount;
  std::vector<MountPath> paths;  // The best comes first.
};

// Those of the machine's mounts that node_exporter reports, and that this process has mounted too,
// at whatever path. A container or a service's sandbox has other things at the machine's paths.
std::vector<FileSystem> ReachableFileSystems(const std::vector<Mount>& machines,
                                             const std::vector<Mount>& own);

// What the mounts of a service tell of the machine's. Its sandbox binds directories to further
// places and makes mounts read-only, so this keeps each file system once, and believes only the
// file system itself that it is read-only.
std::vector<Mount> WithoutSandbox(std::vector<Mount> own);

}  // namespace gapless::child
