#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "tests/support/cluster/connection.h"
#include "tests/support/cluster/machine.h"

namespace gapless {

// Machines and the connections between them, in one thread and on a simulated clock. The same calls
// always give the same run.
class Cluster {
 public:
  Instant now() const { return now_; }
  std::deque<Machine>& machines() { return machines_; }
  std::vector<Observer*>& observers() { return observers_; }

  // The machine is not started yet.
  Machine& Add(std::string name, replication::ReplicationConfig config = {});
  // A null machine is played by the test. The others must be up.
  FakeConnection& Connect(Machine* sender, Machine* receiver, LinkQuality quality = {},
                          replication::Role dialler = replication::Role::kReceiver,
                          bool is_sibling = false);

  // Delivers one message or steps one machine, if either is due by `deadline`.
  bool Step(Instant deadline);
  void RunFor(Millis duration);

  uint64_t NewId() { return ++last_id_; }
  Endpoint& EndpointOf(replication::StreamId id);
  void CloseAllOf(const Machine& machine, Millis silence);

 private:
  // The epoch itself stands for "at once" in the protocol.
  Instant now_ = Instant() + std::chrono::hours(1);
  uint64_t last_id_ = 0;
  std::deque<Machine> machines_;
  std::deque<FakeConnection> connections_;
  std::vector<Endpoint*> open_;
  std::vector<Observer*> observers_;
};

}  // namespace gapless
