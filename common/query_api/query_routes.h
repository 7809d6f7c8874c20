#pragma once

#include "absl/status/statusor.h"
#include "common/query_api/call.h"

// The routes that evaluate PromQL.
namespace gapless::query_api {

absl::StatusOr<Reply> AnswerInstantQuery(const Call& call);
absl::StatusOr<Reply> AnswerRangeQuery(const Call& call);

}  // namespace gapless::query_api
