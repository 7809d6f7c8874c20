#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/input/filtered_sink.h"
#include "common/base/units.h"
#include "common/http/http.h"

namespace gapless::child::otlp {

inline constexpr const char* kGrpcService =
    "opentelemetry.proto.collector.metrics.v1.MetricsService";
// Exports at once, over each transport. gRPC's own limit is higher, and must not be reached: it
// answers RESOURCE_EXHAUSTED, on which a sender drops the export.
inline constexpr int kMaxExports = 32;
inline constexpr uint64_t kMaxBodyBytes = 32 * kMiB;

// Answers OTLP's exports of metrics, from any number of threads.
class Receiver {
 public:
  // `budget_bytes` limits the bodies of all exports under way, uncompressed.
  explicit Receiver(const Intake& intake, uint64_t budget_bytes = 128 * kMiB)
      : intake_(intake), budget_bytes_(budget_bytes) {}

  // POST /v1/metrics.
  http::HttpResponse Post(http::HttpRequest& request);
  // MetricsService.Export, from a serialized request to a serialized response.
  absl::StatusOr<std::string> Export(std::string_view request);

 private:
  absl::Status Charge(uint64_t bytes);
  absl::StatusOr<std::string> ReadAndWrite(http::HttpRequest& request, bool is_json);
  absl::StatusOr<std::string> Write(std::string_view message, bool answers_in_json);

  const Intake intake_;
  const uint64_t budget_bytes_;
  std::atomic<uint64_t> bytes_in_use_ = 0;
  std::atomic<int> calls_ = 0;
};

}  // namespace gapless::child::otlp
