#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "common/replication/protocol.h"

namespace gapless::verify {

// The source that a copy is compared with.
class Remote {
 public:
  virtual ~Remote() = default;

  virtual absl::StatusOr<v1::DigestReply> Ask(v1::DigestRequest request) = 0;

  // Gives what the source had written by `revision` a moment to arrive.
  virtual absl::Status AwaitRevision(Revision revision) = 0;

  virtual uint64_t bytes_exchanged() const = 0;
};

}  // namespace gapless::verify
