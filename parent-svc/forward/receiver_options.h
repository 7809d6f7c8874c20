#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "common/http/client/endpoint.h"
#include "common/model/labels.h"

namespace gapless::forward {

// What a receiver allows a series, where 0 is no limit. VictoriaMetrics confirms a series that is
// past its limits and then cuts or drops it, so the defaults are the lowest of any of its releases.
struct LabelLimits {
  // The error names the key to raise.
  absl::Status Check(std::span<const Label> labels) const;

  size_t max_labels = 30;
  size_t max_name_bytes = 256;
  size_t max_value_bytes = 4096;
};

enum class Protocol : bool { k1, k2 };

struct ReceiverOptions {
  http::HttpEndpoint endpoint;
  LabelLimits limits;
  // Siblings share a receiver that has the same identity. Without this, the endpoint is that.
  std::string identity;
  bool sends_all = false;            // It is shared with no sibling.
  Protocol protocol = Protocol::k1;  // The version of remote write.
  bool omits_exemplars = false;
};

// Both for FlagSet::AddTables.
flags::FlagType<ReceiverOptions> ReceiverFlag();
void AddReceiverKeys(flags::FlagSet& keys, ReceiverOptions& options);

}  // namespace gapless::forward
