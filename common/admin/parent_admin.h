#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::runtime {
struct ServiceStatus;
}

namespace gapless::admin {

// The admin calls that are about a parent's --forward receivers.
class ForwardApi {
 public:
  virtual ~ForwardApi() = default;

  virtual absl::Status ListGaps(const v1::ListForwardGapsRequest&,
                                v1::ListForwardGapsResponse&) = 0;
  virtual absl::Status Resend(const v1::ResendRequest&, v1::ResendResponse&) = 0;
  virtual absl::Status Skip(const v1::SkipRequest&, v1::SkipResponse&) = 0;
};

// What a parent adds to the Admin service. A child has only `add_status`.
struct ParentAdmin {
  absl::StatusOr<ForwardApi*> forward_api() const {
    if (forwarding != nullptr) return forwarding;
    return absl::FailedPreconditionError("a child forwards nothing: make this call on a parent");
  }

  std::function<void(const runtime::ServiceStatus&, v1::GetStatusResponse&)> add_status;
  ForwardApi* forwarding = nullptr;
};

}  // namespace gapless::admin
