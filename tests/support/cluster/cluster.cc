#include "tests/support/cluster/cluster.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless {

Machine& Cluster::Add(std::string name, replication::ReplicationConfig config) {
  return machines_.emplace_back(*this, std::move(name), absl::StrCat("host", machines_.size()),
                                std::move(config));
}

FakeConnection& Cluster::Connect(Machine* sender, Machine* receiver, LinkQuality quality,
                                 replication::Role dialler, bool is_sibling) {
  const uint64_t id = 2 * connections_.size();
  FakeConnection& connection = connections_.emplace_back(FakeConnection{
      {*this, replication::StreamId{id}, sender, replication::Role::kSender, quality},
      {*this, replication::StreamId{id + 1}, receiver, replication::Role::kReceiver, quality}});
  connection.sender.Open(connection.receiver, dialler == replication::Role::kSender, is_sibling);
  connection.receiver.Open(connection.sender, dialler == replication::Role::kReceiver, is_sibling);
  open_.insert(open_.end(), {&connection.sender, &connection.receiver});
  return connection;
}

Endpoint& Cluster::EndpointOf(replication::StreamId id) {
  FakeConnection& connection = connections_.at(Raw(id) / 2);
  return Raw(id) % 2 == 0 ? connection.sender : connection.receiver;
}

void Cluster::CloseAllOf(const Machine& machine, Millis silence) {
  for (Endpoint* endpoint : open_) {
    if (endpoint->machine() == &machine) endpoint->Close(silence);
  }
}

bool Cluster::Step(Instant deadline) {
  std::erase_if(open_, [](const Endpoint* endpoint) { return !endpoint->is_open(); });
  Instant next = deadline + Instant::duration(1);
  const auto is_sooner = [&](std::optional<Instant> due) {
    if (!due || std::max(*due, now_) >= next) return false;
    next = std::max(*due, now_);
    return true;
  };
  // Arrivals go first, so that messages that arrive together share a step.
  Endpoint* arrival = nullptr;
  Machine* stepper = nullptr;
  for (Endpoint* endpoint : open_) {
    if (is_sooner(endpoint->next_arrival())) arrival = endpoint;
  }
  for (Machine& machine : machines_) {
    if (is_sooner(machine.next_step())) stepper = &machine;
  }
  now_ = std::min(next, deadline);
  if (stepper != nullptr) {
    stepper->Step();
  } else if (arrival != nullptr) {
    arrival->Deliver();
  }
  return next <= deadline;
}

void Cluster::RunFor(Millis duration) {
  constexpr int kMaxSteps = 10'000'000;
  const Instant deadline = now_ + duration;
  for (int steps = 0; Step(deadline); ++steps) GAPLESS_CHECK(steps < kMaxSteps);
}

}  // namespace gapless
