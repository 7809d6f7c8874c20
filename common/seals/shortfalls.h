#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "common/model/interval_map.h"

namespace gapless::store {
class Store;
}

namespace gapless::seals {

// What a store's own records say that it lacks of a child, by the groups of a seal. It may
// overstate.
class Shortfalls {
 public:
  // Adds what the records say now of `range`. A gap may open or close during a scan, so call it
  // both before and after.
  absl::Status Add(store::Store& store, const std::string& child, TimeRange range);

  // Whether the group may lack samples in `span`, for any reason.
  bool Touch(uint16_t group, TimeRange span) const;
  // Whether any group may.
  bool Touch(TimeRange span) const;

  bool IsDamaged(uint16_t group, TimeRange span) const;

  // What ListGaps shows, of all groups or of one.
  IntervalMap<bool> Listed() const;
  IntervalMap<bool> Listed(uint16_t group) const;

  // --retention, --retain or --max-disk has removed something up to here.
  Time removed_until() const { return removed_until_; }
  // Up to here, the child may have been given other samples than it first had, after it was wiped
  // or restored.
  Time doubted_until() const { return doubted_until_; }

 private:
  struct Spans {
    IntervalMap<bool> listed;
    IntervalMap<bool> damaged;
    Time expired_until;
  };

  std::map<uint16_t, Spans> of_groups_;
  Spans nameless_;
  Time removed_until_;
  Time doubted_until_;
};

}  // namespace gapless::seals
