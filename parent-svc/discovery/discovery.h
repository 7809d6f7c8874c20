#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "parent-svc/discovery/kubernetes_service.h"
#include "parent-svc/discovery/watch.h"

namespace gapless::kubernetes {
class Watcher;
}  // namespace gapless::kubernetes

namespace gapless::discovery {

struct DiscoveryOptions {
  std::vector<HostPort> addresses;
  std::vector<HostPort> dns_names;
  Millis dns_interval{0};
  std::string file;
  std::vector<KubernetesService> services;
  std::string name_template;  // For the children of `services`.
};

struct DiscoveryStatus {
  std::string source;  // "dns:NAME:PORT", "file:PATH" or "kubernetes:NAMESPACE/SERVICE:PORT".
  size_t addresses = 0;
  std::string fault;
};

// Refuses too many DNS names or Services. Also refuses a file that cannot be read, since at
// start-up the likely cause is a typo in its path. `peers` is the word that the flags start with.
absl::Status CheckDiscovery(const DiscoveryOptions& options, const char* peers);

// Tells a parent which children, or which siblings, to dial: the addresses that are given, and
// those of the DNS names, the file and the Services. Safe from any thread.
class Discovery {
 public:
  // Called after each change, never twice at once, and not after the destructor.
  using SetTargets = std::function<void(const NamedAddresses&)>;

  Discovery(DiscoveryOptions options, SetTargets set_targets);
  ~Discovery();

  void Start();
  std::vector<DiscoveryStatus> Status() const;

 private:
  // A DNS name, the file or a Service.
  struct WatchedSource {
    std::string name;
    NamedAddresses addresses;
    std::string fault;
    bool has_answered = false;
  };

  void Add(std::string name, Millis pause, Watch::Look look) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddService(const KubernetesService& service) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Update(size_t index, Finding finding);
  void Publish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const DiscoveryOptions options_;
  const SetTargets set_targets_;
  // A watch holds its own lock while it calls Update, so never call a watch under this lock.
  mutable Mutex mutex_;
  std::vector<WatchedSource> sources_ ABSL_GUARDED_BY(mutex_);
  Instant started_ ABSL_GUARDED_BY(mutex_);
  // These two are declared last, so that they stop calling Update before the rest goes. The first
  // sources have a watch each, and the Services follow.
  std::vector<std::unique_ptr<Watch>> watches_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<kubernetes::Watcher>> service_watchers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::discovery
