#pragma once

#include <cstddef>
#include <list>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "common/base/time.h"
#include "common/model/ids.h"
#include "common/replication/range_request.h"

namespace gapless::replication {

// The requests that a sender has yet to answer, earliest start first unless it says
// otherwise. Checks go before all others, in the order in which they came.
class RequestQueue {
 public:
  explicit RequestQueue(bool newest_first = false) : newest_first_(newest_first) {}

  void Clear() { *this = RequestQueue(newest_first_); }
  bool empty() const { return order_.empty() && checks_.empty(); }
  size_t size() const { return order_.size() + checks_.size(); }
  Request front() const;

  // Unless it is a check, merges `request` with those of its part that it overlaps or touches.
  void Add(Request request);
  void PopFront();
  // Takes what an answer has covered off the start of the part's requests. One that starts
  // streaming stays, if only as an empty range.
  void Trim(PartId part, TimeRange covered);

 private:
  using ByPart = absl::btree_map<std::pair<PartId, Time>, Request>;

  ByPart::iterator Erase(ByPart::iterator it);

  std::pair<Time, PartId> first() const {
    return newest_first_ ? *order_.rbegin() : *order_.begin();
  }

  bool newest_first_;
  ByPart by_part_;
  absl::btree_set<std::pair<Time, PartId>> order_;
  std::list<Request> checks_;
};

}  // namespace gapless::replication
