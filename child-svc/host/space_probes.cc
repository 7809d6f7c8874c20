#include "child-svc/host/space_probes.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "child-svc/host/machine.h"
#include "common/base/clock.h"
#include "common/base/file_descriptor.h"
#include "common/base/mutex.h"

namespace gapless::child {
namespace {

// How many more threads one call starts for the file systems that wait behind a blocked one.
constexpr size_t kMaxRelievers = 32;

Space FailedSpace(int error) {
  std::string text = std::generic_category().message(error);
  text.front() = absl::ascii_tolower(text.front());
  return {.error = std::move(text)};
}

bool IsOnMount(const FileDescriptor& file, const std::string& mount_id) {
  const auto info = ReadProcFile(absl::StrCat("/proc/self/fdinfo/", file.get()));
  return info.ok() && absl::StrContains(*info, absl::StrCat("mnt_id:\t", mount_id, "\n"));
}

}  // namespace

std::optional<Space> MeasureSpace(const std::vector<MountPath>& paths) {
  std::optional<Space> failure;
  for (const auto& [path, mount_id] : paths) {
    // O_PATH needs no right to the directory itself, and triggers no automount.
    const FileDescriptor file(::open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!file.valid()) {
      if (!failure && errno != ENOENT && errno != ENOTDIR) failure = FailedSpace(errno);
      continue;
    }
    if (!IsOnMount(file, mount_id)) continue;
    struct statvfs figures{};
    if (::fstatvfs(file.get(), &figures) != 0) return FailedSpace(errno);
    const auto bytes = [&](uint64_t blocks) {
      return static_cast<double>(blocks) * static_cast<double>(figures.f_frsize);
    };
    return Space{.size_bytes = bytes(figures.f_blocks),
                 .free_bytes = bytes(figures.f_bfree),
                 .available_bytes = bytes(figures.f_bavail),
                 .files = static_cast<double>(figures.f_files),
                 .free_files = static_cast<double>(figures.f_ffree)};
  }
  return failure;
}

struct SpaceProbes::Shared : std::enable_shared_from_this<Shared> {
  struct Probe {
    std::vector<MountPath> paths;
    bool is_pending = false;       // It is in the queue, or under way.
    std::optional<Instant> began;  // Set while it is under way.
    std::optional<Space> result;
  };

  explicit Shared(Options given) : options(std::move(given)) {}

  void StartThreads(size_t count) {
    try {
      while (count-- > 0) std::thread([self = shared_from_this()] { self->Work(); }).detach();
    } catch (const std::system_error&) {
      return;  // The process is out of threads. The queue waits for the next call.
    }
  }

  void Work() {
    while (const std::shared_ptr<Probe> probe = Take()) {
      std::optional<Space> result = options.measure(probe->paths);
      const MutexLock lock(mutex);
      probe->result = std::move(result);
      probe->began.reset();
      probe->is_pending = false;
      answered.NotifyOne();
    }
  }

  std::shared_ptr<Probe> Take() {
    const MutexLock lock(mutex);
    if (queue.empty()) return nullptr;
    std::shared_ptr<Probe> probe = std::move(queue.front());
    queue.pop_front();
    probe->began = MonotonicNow();
    return probe;
  }

  const Options options;
  Mutex mutex;  // Also guards each Probe, whose `paths` stay as they are while it is pending.
  CondVar answered;
  std::deque<std::shared_ptr<Probe>> queue ABSL_GUARDED_BY(mutex);
  absl::flat_hash_map<std::string, std::shared_ptr<Probe>> probes ABSL_GUARDED_BY(mutex);
};

SpaceProbes::SpaceProbes(Options options) : shared_(std::make_shared<Shared>(std::move(options))) {}

std::vector<std::optional<Space>> SpaceProbes::Measure(std::span<const FileSystem> file_systems) {
  using Probe = Shared::Probe;
  Shared& shared = *shared_;
  const MutexLock lock(shared.mutex);
  auto known = std::exchange(shared.probes, {});
  std::vector<const Probe*> all;
  std::vector<const Probe*> awaited;
  for (const auto& [mount, paths] : file_systems) {
    const std::string key = absl::StrCat(mount.id, " ", mount.device_number, " ", mount.point);
    std::shared_ptr<Probe>& probe = shared.probes[key];
    if (!probe) probe = known[key] ? known[key] : std::make_shared<Probe>();
    all.push_back(probe.get());
    if (std::exchange(probe->is_pending, true)) continue;
    probe->paths = paths;
    shared.queue.push_back(probe);
    awaited.push_back(probe.get());
  }

  shared.StartThreads(std::min<size_t>(shared.queue.size(), 1));
  const Instant deadline = MonotonicNow() + shared.options.wait;
  for (const Probe* probe : awaited) {
    while (probe->is_pending && shared.answered.WaitUntil(shared.mutex, deadline)) {
    }
  }
  shared.StartThreads(std::min(shared.queue.size(), kMaxRelievers));

  std::vector<std::optional<Space>> results;
  results.reserve(all.size());
  for (const Probe* probe : all) {
    const bool is_hung = probe->began && MonotonicNow() - *probe->began >= shared.options.timeout;
    results.push_back(is_hung ? Space{.error = "mountpoint timeout"} : probe->result);
  }
  return results;
}

}  // namespace gapless::child
