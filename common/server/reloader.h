#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "common/base/time.h"
#include "common/metrics/metrics_page.h"
#include "common/server/program.h"

namespace gapless::server {

// Puts a service's configuration in force: at its start, and again on each reload. Thread-safe.
class Reloader {
 public:
  struct Result {
    std::vector<absl::Status> faults;           // With any, the former configuration stays.
    std::vector<std::string> awaiting_restart;  // Flags that differ from those in force.

    // For whoever asked for the reload.
    std::string ToText() const;
  };

  // `first` is what the service starts with. The references must outlive this object.
  Reloader(const Program& program, const Program::Settings& first, access::Access& access)
      : program_(program), first_(first), access_(access) {}

  // Applies `loading`, which has no faults, and starts the server. Reloads wait for that.
  absl::Status Start(const Loading& loading, Server& server);

  // Call this only after Start has begun. `cause` is for the log.
  Result Reload(const char* cause);

  void AddMetrics(metrics::MetricsPage& page) const;

 private:
  Program::Settings ReadSettings() const;
  std::vector<std::string> AwaitingRestart(const Program::Settings& next,
                                           const Loading& loading) const;
  void Record(const Result& result);

  const Program& program_;
  const Program::Settings& first_;
  access::Access& access_;

  // Held while files are read and applied, which may be slow. /metrics takes only `mutex_`.
  Mutex reload_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  Server* server_ ABSL_GUARDED_BY(reload_mutex_) = nullptr;

  mutable Mutex mutex_;
  bool has_failed_ ABSL_GUARDED_BY(mutex_) = false;
  Time succeeded_at_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> awaiting_restart_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::server
