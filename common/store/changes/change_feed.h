#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "common/model/ids.h"
#include "common/model/sample.h"

namespace gapless::store {

// What one revision did to one child's parts.
struct Change {
  struct Entry {
    PartId part{};
    // The part's samples of this revision are all in `live`.
    bool is_live = false;
    // Without the samples in `live`.
    TimeRange extent;
  };

  Revision revision{};
  std::vector<Entry> parts;
  std::vector<Sample> live;
  Instant committed;  // Set when there are live samples.
  Payloads payloads;  // Those of `live`.

  // A measure of the memory that it takes.
  size_t entries() const { return parts.size() + WeightOf(live.size(), payloads.bytes()); }
};

// The changes to one child since a sender last looked. Guarded by the store's lock.
class ChangeFeed {
 public:
  // Samples and parts. A sender that falls further behind finds its changes in the catalog.
  static constexpr size_t kMaxEntries = size_t{1} << 20;

  void Push(std::shared_ptr<const Change> change) {
    entries_ += change->entries();
    if (entries_ > kMaxEntries) return Overflow();
    changes_.push_back(std::move(change));
  }

  void Overflow() {
    changes_.clear();
    entries_ = kMaxEntries + 1;
  }

  bool overflowed() const { return entries_ > kMaxEntries; }

  // Some change that is yet to be taken cannot go out as live rows.
  bool has_backlog() const {
    return overflowed() || std::ranges::any_of(changes_, [](const auto& change) {
             return !std::ranges::all_of(change->parts, &Change::Entry::is_live);
           });
  }

  // Empty after an overflow, which it ends.
  std::deque<std::shared_ptr<const Change>> Drain() {
    entries_ = 0;
    return std::exchange(changes_, {});
  }

 private:
  std::deque<std::shared_ptr<const Change>> changes_;
  size_t entries_ = 0;
};

}  // namespace gapless::store
