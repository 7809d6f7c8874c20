#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "child-svc/input/filtered_sink.h"
#include "child-svc/netdata/options.h"
#include "common/access/access.h"
#include "common/metrics/metrics_page.h"

namespace gapless::store {
class Store;
}

namespace gapless::child::netdata {

// The port at which a child acts as the parent of Netdata agents. Each connection has a thread.
// Safe from any thread.
class Listener {
 public:
  // Loads the keys and binds the port. `options.listen` is set, and `retention` is the longest of
  // any series. The references must outlive the result.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const Options& options,
                                                        access::Access& access, store::Store& store,
                                                        const Intake& intake, Millis retention);
  // Ends every connection, and writes what they have brought.
  virtual ~Listener() = default;

  virtual void Start() = 0;

  // A changed key file is taken up within a second anyway. This does it at once.
  virtual void ReloadKeys() = 0;

  virtual void AddMetrics(metrics::MetricsPage& page) const = 0;
};

}  // namespace gapless::child::netdata
