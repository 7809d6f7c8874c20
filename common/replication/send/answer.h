#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "common/replication/protocol.h"
#include "common/replication/send/request_queue.h"
#include "common/store/child_store.h"

namespace gapless::replication {

inline constexpr size_t kBlocksPerMessage = kMaxMessageBytes / codec::kMaxBlockBytes;

struct AnswerLimits {
  Millis step;
  // The answer stops at the first block past this, but has at least one.
  size_t bytes = 0;
  // A larger block would hold up live rows, so it is cut. Others go as they are stored.
  size_t block_bytes = 0;
};

struct Answered {
  TimeRange covered;
  size_t bytes = 0;
  size_t samples = 0;
  size_t weight = 0;
  bool is_last = false;  // Nothing of the request remains.
};

// Whether the store has just what a check says that the receiver holds.
absl::StatusOr<bool> PassesCheck(const store::ChildStore& child, const store::Part* part,
                                 const Request& check);

// Answers the start of `request`, or all of it. A check must have passed. `part` is null when the
// store does not have it.
absl::StatusOr<Answered> WriteAnswer(const store::ChildStore& child, const store::Part* part,
                                     const Request& request, const AnswerLimits& limits,
                                     v1::Answer& answer);

}  // namespace gapless::replication
