#pragma once

#include <functional>

#include "absl/status/status.h"
#include "common/runtime/replicator.h"
#include "common/runtime/store_runner.h"
#include "gapless/v1/admin.pb.h"

// The admin calls that do away with samples, children and peers.
namespace gapless::admin {

absl::Status Delete(runtime::StoreRunner& runner, const v1::DeleteRequest& request,
                    v1::DeleteResponse& response, const std::function<bool()>& is_cancelled);

absl::Status ForgetChild(store::Store& store, const replication::NodeStatus& status,
                         const v1::ForgetRequest& request, v1::ForgetResponse& response);

absl::Status ForgetParent(store::Store& store, const replication::NodeStatus& status,
                          const v1::ForgetRequest& request, v1::ForgetResponse& response);

absl::Status Retire(store::Store& store, const replication::NodeStatus& status,
                    const v1::RetireRequest& request, v1::RetireResponse& response);

}  // namespace gapless::admin
