#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <utility>

#include "common/replication/send/announcer.h"

namespace gapless::replication {

// The changes that wait for the next round of --send-interval, to go out as live rows. What it does
// not keep, it marks as stale, and that is announced and fetched instead.
class Gathering {
 public:
  using Changes = std::deque<std::shared_ptr<const store::Change>>;

  Gathering(const store::Catalog& catalog, Announcer& announcer)
      : catalog_(catalog), announcer_(announcer) {}

  void Add(std::shared_ptr<const store::Change> change, bool only_priority);
  // An earlier change must not go out after a later one of its part was marked as stale, since it
  // would take the mark off. So call this before marking any part that it may have.
  void GiveUp();
  Changes Take() {
    entries_ = 0;
    return std::exchange(changes_, {});
  }

 private:
  const store::Catalog& catalog_;
  Announcer& announcer_;
  Changes changes_;
  size_t entries_ = 0;
  bool has_only_priority_ = false;
};

}  // namespace gapless::replication
