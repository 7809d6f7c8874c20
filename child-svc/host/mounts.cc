#include "child-svc/host/mounts.h"

#include <re2/re2.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// How many mounts are tried of each kind: at the same path, of the same directory, and of any.
constexpr size_t kPathsOfEachKind = 3;

// The kernel writes blanks, line ends and backslashes in octal.
std::string UnescapedPath(absl::string_view text) {
  std::string path;
  return absl::CUnescape(text, &path) ? path : std::string(text);
}

bool HasOption(absl::string_view options, absl::string_view option) {
  return absl::StrContains(absl::StrCat(",", options, ","), absl::StrCat(",", option, ","));
}

// node_exporter's defaults.
bool IsExcluded(const Mount& mount) {
  static const LazyRE2 kPoints{
      "^/(dev|proc|sys|(run/credentials|var/lib/docker|var/lib/containers/storage)/.+)($|/)"};
  static const LazyRE2 kTypes{
      "autofs|binfmt_misc|bpf|cgroup2?|configfs|debugfs|devpts|devtmpfs|erofs|fusectl|hugetlbfs|"
      "iso9660|mqueue|nsfs|overlay|proc|procfs|pstore|rpc_pipefs|securityfs|selinuxfs|squashfs|"
      "sysfs|tracefs"};
  return RE2::PartialMatch(mount.point, *kPoints) || RE2::FullMatch(mount.type, *kTypes);
}

// A directory may have figures of its own on a network file system, or under a quota.
bool IsAlikeThroughout(const Mount& mount) {
  return (mount.source.starts_with("/dev/") || mount.type == "tmpfs") && !mount.has_project_quota;
}

}  // namespace

absl::StatusOr<std::vector<Mount>> ParseMounts(std::string_view mountinfo) {
  constexpr ptrdiff_t kFieldsBeforeTags = 6;
  std::vector<Mount> mounts;
  for (const absl::string_view line : absl::StrSplit(ToAbsl(mountinfo), '\n', absl::SkipEmpty())) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
    const auto tags = fields.begin() + std::min(kFieldsBeforeTags, std::ssize(fields));
    const auto dash = std::find(tags, fields.end(), "-");
    if (fields.end() - dash < 4) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", mounts.size() + 1, ": expected a mount"));
    }
    const absl::string_view options = dash[3];
    mounts.push_back(
        {.id = std::string(fields[0]),
         .device_number = std::string(fields[2]),
         .root = UnescapedPath(fields[3]),
         .point = UnescapedPath(fields[4]),
         .type = std::string(dash[1]),
         .source = UnescapedPath(dash[2]),
         .is_mount_read_only = HasOption(fields[5], "ro"),
         .is_device_read_only = HasOption(options, "ro") || HasOption(options, "emergency_ro"),
         .has_project_quota = HasOption(options, "prjquota")});
  }
  return mounts;
}

std::vector<FileSystem> ReachableFileSystems(const std::vector<Mount>& machines,
                                             const std::vector<Mount>& own) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  const auto keys_of = [](const Mount& mount) {
    std::vector<Key> keys{{mount.device_number, mount.root, mount.point},
                          {mount.device_number, mount.root, ""}};
    if (IsAlikeThroughout(mount)) keys.emplace_back(mount.device_number, "", "");
    return keys;
  };
  absl::flat_hash_map<Key, std::vector<const Mount*>> index;
  for (const Mount& mount : own) {
    for (const Key& key : keys_of(mount)) {
      if (index[key].size() < kPathsOfEachKind) index[key].push_back(&mount);
    }
  }
  std::vector<FileSystem> all;
  // From the last, since a mount hides the earlier ones at its path.
  absl::flat_hash_set<std::string> points;
  for (auto mount = machines.rbegin(); mount != machines.rend(); ++mount) {
    if (!points.insert(mount->point).second || IsExcluded(*mount)) {
      continue;
    }
    std::vector<MountPath> paths;
    for (const Key& key : keys_of(*mount)) {
      for (const Mount* way : index[key]) {
        MountPath path{way->point, way->id};
        if (std::ranges::count(paths, path) == 0) paths.push_back(std::move(path));
      }
    }
    if (!paths.empty()) all.push_back({*mount, std::move(paths)});
  }
  std::ranges::reverse(all);
  return all;
}

std::vector<Mount> WithoutSandbox(std::vector<Mount> own) {
  std::ranges::stable_sort(
      own, {}, [](const Mount& mount) { return std::pair(mount.root.size(), mount.point.size()); });
  std::vector<Mount> mounts;
  absl::flat_hash_set<std::string> devices;
  for (Mount& mount : own) {
    // Of a file system that the sandbox hides, it may still bind a directory somewhere. But Btrfs
    // has a machine's own mounts on its subvolumes.
    const bool is_whole = mount.root == "/" || mount.type == "btrfs" || mount.point == "/";
    if (!is_whole || !devices.insert(mount.device_number).second) continue;
    mount.is_mount_read_only = false;
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

}  // namespace gapless::child
