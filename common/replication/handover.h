#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"

namespace gapless::replication {

// How far the parents have come with a store that takes no more samples.
struct Handover {
  struct Lack {
    std::string parent;  // Empty if no parent takes the child.
    std::string child;
    std::string reason;
    std::optional<Time> after;  // The parent has all up to here.
  };

  std::vector<Lack> lacks;
  std::vector<std::string> undated;  // These children never leave the store.
  size_t whole_copies = 0;
  // A connected parent has yet to say whether it takes the child, or that it has heard of its end.
  bool awaits_answer = false;
};

}  // namespace gapless::replication
