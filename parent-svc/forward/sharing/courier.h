#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "common/base/periodic.h"
#include "common/runtime/replicator.h"

namespace gapless::forward {

class Forwarder;

// Carries the notes of a parent's shared receivers to its siblings and back, for as long as it
// lives.
class Courier {
 public:
  // All must outlive it. Each of `forwarders` has a share.
  Courier(runtime::Replicator& replicator, std::vector<Forwarder*> forwarders);

  // Hands every child over to the siblings, and tells them what has been delivered last.
  void Leave();

 private:
  void Round();
  void Hand(std::span<const replication::Note> notes);

  runtime::Replicator& replicator_;
  const std::vector<Forwarder*> forwarders_;
  std::map<const Forwarder*, uint64_t> logged_takeovers_;
  std::optional<Periodic> thread_;
};

}  // namespace gapless::forward
