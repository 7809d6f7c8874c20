#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "parent-svc/discovery/watch.h"

namespace gapless::discovery {

struct DiscoveryOptions {
  std::vector<HostPort> addresses;
  std::vector<HostPort> dns_names;
  Millis dns_interval{0};
  std::string file;
};

struct DiscoveryStatus {
  std::string source;  // "dns:NAME:PORT" or "file:PATH".
  size_t addresses = 0;
  std::string fault;
};

// Refuses too many DNS names. Also refuses a file that cannot be read, since at start-up the likely
// cause is a typo in its path. `peers` is the word that the flags start with.
absl::Status CheckDiscovery(const DiscoveryOptions& options, const char* peers);

// Tells a parent which children, or which siblings, to dial: the addresses that are given, those of
// the DNS names and those of the file together. Safe from any thread.
class Discovery {
 public:
  // Called after each change, never twice at once, and not after the destructor.
  using SetTargets = std::function<void(const NamedAddresses&)>;

  Discovery(DiscoveryOptions options, SetTargets set_targets);

  void Start();
  std::vector<DiscoveryStatus> Status() const;

 private:
  // A DNS name or the file.
  struct WatchedSource {
    std::string name;
    NamedAddresses addresses;
    std::string fault;
  };

  void Add(std::string name, Millis pause, Watch::Look look) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Update(size_t index, Finding finding);
  void Publish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const DiscoveryOptions options_;
  const SetTargets set_targets_;
  // A watch holds its own lock while it calls Update, so never call a watch under this lock.
  mutable Mutex mutex_;
  std::vector<WatchedSource> sources_ ABSL_GUARDED_BY(mutex_);
  // One for each source. Declared last, so that they stop calling Update before the rest goes.
  std::vector<std::unique_ptr<Watch>> watches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::discovery
