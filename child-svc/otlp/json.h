#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace gapless::child::otlp {

// Turns an ExportMetricsServiceRequest in OTLP's JSON into protobuf. Protobuf's own parser will not
// do: OTLP writes ids in hex, where that one expects base64.
absl::StatusOr<std::string> JsonToProtobuf(std::string json);

}  // namespace gapless::child::otlp
