#pragma once

#include <functional>

#include "absl/status/status.h"
#include "common/model/retention.h"
#include "common/replication/presence_board.h"
#include "common/store/store.h"
#include "common/verify/remote.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::admin {

struct VerifyContext {
  store::Store& store;
  verify::Peers& peers;
  const replication::PresenceBoard& board;
  Retention retention;  // That under which samples have expired so far.
  bool keeps_samples = true;
};

absl::Status Verify(const VerifyContext& context, const v1::VerifyRequest& request,
                    v1::VerifyResponse& response, const std::function<bool()>& is_cancelled);

}  // namespace gapless::admin
