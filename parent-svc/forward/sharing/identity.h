#pragma once

#include <cstdint>
#include <string>

#include "parent-svc/forward/receiver_options.h"

namespace gapless::forward {

// All that may choose the store behind a receiver's URL. To take two stores for one would leave
// each with half of the children, so receivers that differ in any of this count as two. It has
// secrets. `machine` tells loopback addresses apart.
std::string DescribeReceiver(const ReceiverOptions& receiver, const std::string& machine);

// The same for processes that have the same loopback interface.
std::string DescribeMachine();

// The hash of a receiver's description, which siblings may see. For one thread at a time.
class ReceiverIdentity {
 public:
  explicit ReceiverIdentity(const ReceiverOptions& receiver) : receiver_(receiver) {}

  // It reads a token's file again, since the token can be renewed in place. 0 if the hash cannot
  // be made.
  uint64_t Get();

 private:
  const ReceiverOptions& receiver_;
  const std::string machine_ = DescribeMachine();
  std::string description_;
  uint64_t hash_ = 0;
};

}  // namespace gapless::forward
