#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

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

// The other stores that have a child. Each Remote lasts as long as its present connection.
class Peers {
 public:
  virtual ~Peers() = default;

  // Fails while the child is not connected.
  virtual absl::StatusOr<std::unique_ptr<Remote>> Connect(const std::string& child,
                                                          std::function<bool()> is_cancelled) = 0;
  virtual std::vector<std::unique_ptr<Remote>> ConnectSiblings(
      const std::string& child, std::function<bool()> is_cancelled) = 0;
};

}  // namespace gapless::verify
