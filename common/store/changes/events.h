#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "common/store/format/keys.h"

namespace gapless::store {

enum class Event : uint8_t {
  // The store has read itself from the disk again, which ends every pointer into it.
  kReloaded,
  // All parts and samples of a child are gone.
  kCleared,
  // What a copy wants from upstream has changed other than by the stream itself.
  kReplan,
  // A copy needs every part to be announced again.
  kRecall,
  // A copy must be compared with its siblings' from the start.
  kRecompare,
};

// The events that one watcher has yet to handle. Repeats count once, so it stays small. Guarded by
// the store's lock.
class EventQueue {
 public:
  // Only the queues of Store::Watch tell children apart.
  void Push(Event event, ChildId child = {}) { events_.emplace(event, child); }
  bool Has(Event event) const { return events_.contains({event, ChildId{}}); }
  // Returns whether the event had happened.
  bool Take(Event event, ChildId child = {}) { return events_.erase({event, child}) > 0; }

 private:
  std::set<std::pair<Event, ChildId>> events_;
};

// Hands out queues, and fills each for as long as its holder keeps it.
template <typename Queue>
class Listeners {
 public:
  std::shared_ptr<Queue> Add() {
    Prune();
    auto queue = std::make_shared<Queue>();
    queues_.push_back(queue);
    return queue;
  }

  template <typename... Item>
  void Push(const Item&... item) {
    Prune();
    for (const auto& weak : queues_) {
      if (const auto queue = weak.lock()) queue->Push(item...);
    }
  }

  bool empty() const { return queues_.empty(); }

 private:
  void Prune() {
    std::erase_if(queues_, [](const auto& queue) { return queue.expired(); });
  }

  std::vector<std::weak_ptr<Queue>> queues_;
};

}  // namespace gapless::store
