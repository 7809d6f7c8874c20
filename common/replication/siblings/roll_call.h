#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/replication/config.h"
#include "common/store/store.h"

namespace gapless::replication {

// A parent cannot know what it lacks until each sibling has once told what it holds. The store
// keeps that they have, until its share of the fleet changes or it runs without siblings.
class RollCall {
 public:
  // The addresses that are dialled, without this parent's own. Absent until they are known.
  using Addresses = std::optional<std::vector<std::string>>;
  using NamesByAddress = std::map<std::string, std::string>;

  // `config` must outlive it.
  explicit RollCall(const ReplicationConfig& config) : config_(config) {}

  // `answering` are the connected siblings whose whole inventory is in the store.
  absl::Status Take(const Addresses& addresses, NamesByAddress answering, store::Store& store);
  bool lacks_answer() const { return state_ == State::kOpen; }
  bool is_over() const { return state_ == State::kOver; }

 private:
  enum class State { kNotBegun, kOpen, kOver };

  bool HaveAllAnswered(const std::vector<std::string>& addresses) const;

  const ReplicationConfig& config_;
  State state_ = State::kNotBegun;
  NamesByAddress answered_;  // They need not all be up at once.
};

}  // namespace gapless::replication
