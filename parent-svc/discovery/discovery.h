#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "parent-svc/discovery/watch.h"

namespace gapless {

struct DiscoveryOptions {
  std::vector<HostPort> children;
  std::vector<HostPort> dns_names;
  Millis dns_interval{0};
  std::string file;
};

struct DiscoveryStatus {
  std::string source;  // "dns:NAME:PORT" or "file:PATH".
  size_t addresses = 0;
  std::string fault;
};

// Refuses too many names, and a file that cannot be read, which at the start is most likely a typo.
absl::Status CheckDiscovery(const DiscoveryOptions& options);

// Keeps a parent's targets equal to the addresses of its flags, its DNS names and its file. Safe
// from any thread.
class Discovery {
 public:
  // Called after each change, never twice at once, and not after the destructor.
  using SetTargets = std::function<void(const std::vector<HostPort>&)>;

  Discovery(DiscoveryOptions options, SetTargets set_targets);

  void Start();
  std::vector<DiscoveryStatus> Status() const;

 private:
  struct Place {
    std::string name;
    std::set<HostPort> addresses;
    std::string fault;
    const Watch* watch = nullptr;
  };

  void Add(std::string name, Millis pause, Watch::Look look) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Take(size_t index, Finding finding);
  void Publish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const DiscoveryOptions options_;
  const SetTargets set_targets_;
  mutable Mutex mutex_;  // A watch holds its own lock when it takes this one.
  std::vector<Place> places_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Watch>> watches_
      ABSL_GUARDED_BY(mutex_);  // Last, so that they end first.
};

}  // namespace gapless
