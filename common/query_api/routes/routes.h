#pragma once

#include "absl/status/statusor.h"
#include "common/query_api/call.h"

// The handlers of the routes, with the files that they are in.
namespace gapless::query_api {

// queries.cc
absl::StatusOr<Reply> AnswerInstantQuery(const Call& call);
absl::StatusOr<Reply> AnswerRangeQuery(const Call& call);

// exemplars.cc
absl::StatusOr<Reply> AnswerExemplars(const Call& call);

// labels.cc
absl::StatusOr<Reply> AnswerLabelNames(const Call& call);
absl::StatusOr<Reply> AnswerLabelValues(const Call& call);
absl::StatusOr<Reply> AnswerSeries(const Call& call);

// metadata.cc
absl::StatusOr<Reply> AnswerMetadata(const Call& call);

// settled.cc
absl::StatusOr<Reply> AnswerSettled(const Call& call);

// status.cc
absl::StatusOr<Reply> AnswerBuildInfo(const Call& call);
absl::StatusOr<Reply> AnswerCardinality(const Call& call);

}  // namespace gapless::query_api
