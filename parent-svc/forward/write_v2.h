#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "common/http/client/client.h"
#include "parent-svc/forward/receiver_client.h"
#include "parent-svc/forward/recent_metadata.h"
#include "prometheus/remote.pb.h"

namespace gapless::forward {

// The samples and histograms of a request, in remote write 2.0.
struct WriteV2 {
  static WriteV2 Of(const prompb::WriteRequest& request, const RecentMetadata& metadata);

  // Why a reply of 2xx does not confirm them. A receiver that knows only 1.0 finds the message
  // empty, and answers with success.
  std::optional<Answer> Objection(const http::HttpReply& reply) const;

  std::string message;
  size_t samples = 0;
  size_t histograms = 0;
};

}  // namespace gapless::forward
