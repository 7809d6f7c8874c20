#include "child-svc/host/file_systems.h"

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "child-svc/host/mounts.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

constexpr MetricSpec kReadOnly{"node_filesystem_readonly", MetricType::kGauge,
                               "Whether the file system is read-only."};
constexpr MetricSpec kDeviceError{"node_filesystem_device_error", MetricType::kGauge,
                                  "Whether the file system could not be measured."};
constexpr std::array<std::pair<MetricSpec, double Space::*>, 5> kSpaceMetrics{{
    {{"node_filesystem_size_bytes", MetricType::kGauge, "Size of the file system."},
     &Space::size_bytes},
    {{"node_filesystem_free_bytes", MetricType::kGauge, "Free space."}, &Space::free_bytes},
    {{"node_filesystem_avail_bytes", MetricType::kGauge, "Free space for others than root."},
     &Space::available_bytes},
    {{"node_filesystem_files", MetricType::kGauge, "Inodes."}, &Space::files},
    {{"node_filesystem_files_free", MetricType::kGauge, "Free inodes."}, &Space::free_files},
}};

// Nothing if this process may not see the file.
absl::StatusOr<std::optional<std::vector<Mount>>> MountsOfProcess(const std::string& directory) {
  const std::string path = directory + "/mountinfo";
  const absl::StatusOr<std::string> text = ReadProcFile(path);
  if (absl::IsNotFound(text.status()) || absl::IsPermissionDenied(text.status()))
    return std::nullopt;
  GAPLESS_RETURN_IF_ERROR(text.status());
  absl::StatusOr<std::vector<Mount>> mounts = ParseMounts(*text);
  if (mounts.ok()) return *std::move(mounts);
  return absl::InvalidArgumentError(absl::StrCat(path, ", ", mounts.status().message()));
}

absl::StatusOr<std::vector<FileSystem>> FileSystemsOf(const Machine& machine) {
  if (!machine.init) return std::vector<FileSystem>();
  GAPLESS_ASSIGN_OR_RETURN(auto machines, MountsOfProcess(*machine.init));
  GAPLESS_ASSIGN_OR_RETURN(const auto own, MountsOfProcess(machine.own_proc + "/self"));
  // The package's systemd unit hides other users' processes.
  if (!machines && own && !machine.is_contained) machines = WithoutSandbox(*own);
  return machines && own ? ReachableFileSystems(*machines, *own) : std::vector<FileSystem>();
}

absl::Status AddFileSystem(const Mount& mount, const Space& space, RowBuilder& row) {
  const auto add = [&](const MetricSpec& metric, double value) {
    return row.Add(metric,
                   {{"device", mount.source},
                    {"device_error", space.error},
                    {"fstype", mount.type},
                    {"mountpoint", mount.point}},
                   value);
  };
  GAPLESS_RETURN_IF_ERROR(add(kDeviceError, space.error.empty() ? 0 : 1));
  GAPLESS_RETURN_IF_ERROR(
      add(kReadOnly, mount.is_mount_read_only || mount.is_device_read_only ? 1 : 0));
  if (!space.error.empty()) return absl::OkStatus();
  for (const auto& [metric, field] : kSpaceMetrics) {
    GAPLESS_RETURN_IF_ERROR(add(metric, space.*field));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AddFileSystems(const Machine& machine, SpaceProbes& probes, RowBuilder& row) {
  GAPLESS_ASSIGN_OR_RETURN(std::vector<FileSystem> all, FileSystemsOf(machine));
  absl::Status fault;
  if (all.size() > kMaxFileSystems) {
    all.resize(kMaxFileSystems);
    fault = absl::ResourceExhaustedError(
        absl::StrCat("more file systems than the limit of ", kMaxFileSystems));
  }
  const std::vector<std::optional<Space>> spaces = probes.Measure(all);
  for (size_t i = 0; i < all.size(); ++i) {
    if (spaces[i]) fault.Update(AddFileSystem(all[i].mount, *spaces[i], row));
  }
  return fault;
}

}  // namespace gapless::child
