#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "common/store/catalog/part.h"

namespace gapless::store {

class ChildStore;

struct CacheOptions {
  // For the parts that are not alive. Those that are stay in memory, whatever they take. All but a
  // sixth of it is only for parts that came in the last few seconds.
  size_t bytes = size_t{16} << 20;
  // Tests turn it off, so that every part comes and goes.
  bool keeps_alive = true;
};

// Decides which parts stay in memory, for all children of a store.
//
// Each part that is loaded or defined joins a queue. While that is over its size, the oldest leave
// it: those that are alive to stay, and the others to be unloaded. One that has a head or is
// unindexed must wait for a commit to see to that. Review puts those that have died back in.
class PartCache {
 public:
  explicit PartCache(CacheOptions options) : options_(options) {}

  // Both safe from any thread.
  void NoteLoaded(ChildStore& child, Part& part);
  void NoteDefined(ChildStore& child, const Part& part);
  // The child is about to be destroyed.
  void Forget(const ChildStore& child);

  // Unloads what it can without a write. That ends every pointer to a part.
  void Trim();
  bool awaits_commit() const { return !unready_.empty(); }
  // Stages what some of the waiting parts need. The next Trim after the commit unloads them.
  absl::Status Prepare();
  // From now on a part with a head stays.
  void StopSealing() { may_seal_ = false; }

  // Call it once a second.
  void Age();
  // Call it once a minute, and when the store has been read. Then call Review for each loaded part.
  void BeginReview(Revision now);
  void Review(ChildStore& child, Part& part);

  // How many parts it has unloaded.
  uint64_t unloaded() const { return unloaded_; }

 private:
  struct Entry {
    ChildStore* child = nullptr;
    PartId part{};
    uint32_t bytes = 0;
    Revision last_change{};  // When it joined the queue.
  };
  static constexpr uint64_t kWaitingTicket = (uint64_t{1} << Part::kTicketBits) - 1;

  bool IsAlive(const ChildStore& child, const Part& part) const;
  bool is_over_size() const;
  void Enqueue(ChildStore& child, Part& part);
  // Unloads the part, or else says where it goes.
  void Retire(const Entry& entry, Part& part);
  static Part* FindWaiting(const Entry& entry);

  const CacheOptions options_;
  bool may_seal_ = true;

  Mutex fresh_mutex_;
  // They join the queue at the next Trim, when their size is known.
  std::vector<Entry> fresh_ ABSL_GUARDED_BY(fresh_mutex_);

  absl::btree_map<uint64_t, Entry> queue_;  // By ticket.
  uint64_t next_ticket_ = 1;
  // The next ticket at each of the last calls of Age. What is earlier than the first is old.
  std::deque<uint64_t> ages_{0};
  size_t queued_bytes_ = 0;
  std::deque<Entry> unready_;
  size_t newly_unready_ = 0;
  std::vector<Entry> prepared_;
  uint64_t unloaded_ = 0;

  // The store's revision at each of the last reviews. What is later than the first is recent.
  std::deque<Revision> reviews_;
};

}  // namespace gapless::store
