#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "common/base/time.h"
#include "common/model/history.h"
#include "common/model/ids.h"

namespace gapless::store {

// The runs that a store remembers. A peer that has missed more than this copies everything again.
inline constexpr size_t kMaxRuns = 4096;

// The repairs in the life of a data directory.
struct Repairs {
  uint64_t count = 0;
  std::string last;  // Its cause and what was lost, for people.
};

enum class Metering : uint8_t {
  kOff,
  kOn,
  kFree,  // Off, with no budget and no gathering of rows.
};

// What must outlast a restart of a child's link to its parents.
struct LinkState {
  // What was left of the budget at this time. The epoch before there has been one.
  Time budget_time;
  int64_t budget_bytes = 0;
  // What SetMetered last said. It holds for as long as --metered stays as it was then.
  std::optional<Metering> metering;
  bool metered_flag = false;
};

// What all children of one store share: its identity and its counters.
struct StoreState {
  // Children may be edited side by side, so an edit uses `revision` only through these two.
  Revision Advance() {
    const std::atomic_ref shared(revision);
    Revision old = shared.load();
    while (!shared.compare_exchange_weak(old, Revision{Raw(old) + 1})) {
    }
    return Revision{Raw(old) + 1};
  }
  Revision Latest() { return std::atomic_ref(revision).load(); }

  // The revision at which the run that made `change` began.
  Revision RunStart(Revision change) const {
    const auto later = std::ranges::lower_bound(runs, change, {}, &Run::start);
    return later == runs.begin() ? Revision{0} : (later - 1)->start;
  }

  StoreId store_id{};
  std::string name;
  bool is_read_only = false;
  History runs;
  // Subscribers that take every child of the store. A new child starts with them, so that its data
  // is kept for them even if they are away when it first appears.
  std::set<std::string> fleet_subscribers;
  // The share of the fleet for which every sibling has once told what it holds. Empty for none.
  std::string inventoried_share;

  Revision revision{};
  // The wall clock as far as retention trusts it.
  Time retention_time;
  // Above the part ids of every removed child. If such a child comes back, a subscriber that knows
  // its old ids cannot mistake a new part for an old one.
  PartId first_part_id{};
  LinkState link;
};

}  // namespace gapless::store
