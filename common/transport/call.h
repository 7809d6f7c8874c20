#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "common/access/rights.h"
#include "common/replication/environment.h"

namespace gapless::transport {

// The three calls of the Replication service.
enum class Call : uint8_t { kReplicate, kAttach, kMend };

constexpr const char* NameOf(Call call) {
  return call == Call::kReplicate ? "Replicate" : (call == Call::kAttach ? "Attach" : "Mend");
}

// This side of a stream, before anything is known of the peer's credential.
inline replication::StreamOpened OpenedBy(Call call, bool dialled, std::string address) {
  const bool receives = dialled == (call != Call::kAttach);
  return {.role = receives ? replication::Role::kReceiver : replication::Role::kSender,
          .address = std::move(address),
          .dialled = dialled,
          .is_sibling = call == Call::kMend};
}

inline access::Right RightThatPeerNeeds(const replication::StreamOpened& stream) {
  if (stream.is_sibling) return access::Right::kSibling;
  return stream.role == replication::Role::kReceiver ? access::Right::kSupply
                                                     : access::Right::kPull;
}

}  // namespace gapless::transport
