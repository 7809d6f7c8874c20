#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/input/filtered_sink.h"
#include "child-svc/otlp/point_writer.h"

namespace gapless::child::otlp {

// Each series repeats the labels of its resource and its scope, and each bucket those of its point,
// so a small export could expand hugely. Once its series have this many bytes of labels, the
// remaining points are rejected.
inline constexpr size_t kMaxSpelledBytes = size_t{512} << 20;
inline constexpr size_t kMaxExemplarsOfPoint = 4096;

// Stores an ExportMetricsServiceRequest as the series that OpenTelemetry's specification of
// Prometheus compatibility gives it. Fails with INVALID_ARGUMENT if the message is damaged, and
// with UNAVAILABLE if it should be sent again. Some of it may be stored even then.
absl::StatusOr<PartialSuccess> WriteExport(const Intake& intake, std::string_view message,
                                           size_t max_spelled_bytes = kMaxSpelledBytes);

}  // namespace gapless::child::otlp
