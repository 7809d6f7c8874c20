#pragma once

#include <atomic>
#include <cstdint>

#include "child-svc/input/filtered_sink.h"
#include "child-svc/remote_write/known_families.h"
#include "child-svc/remote_write/known_series_pool.h"
#include "common/base/units.h"
#include "common/http/http.h"

namespace gapless::child {

// Answers Prometheus remote write 1.0 and 2.0, from any number of threads.
class RemoteWriteReceiver {
 public:
  // `budget_bytes` limits the bodies of all requests under way, compressed and uncompressed
  // together.
  explicit RemoteWriteReceiver(const Intake& intake, uint64_t budget_bytes = 128 * kMiB)
      : intake_(intake), budget_bytes_(budget_bytes) {}

  absl::StatusOr<http::HttpResponse> Receive(http::HttpRequest& request);

 private:
  const Intake intake_;
  const uint64_t budget_bytes_;
  KnownFamilies families_;
  std::atomic<uint64_t> bytes_in_use_ = 0;
  KnownSeriesPool known_series_;
};

}  // namespace gapless::child
