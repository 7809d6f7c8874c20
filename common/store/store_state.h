#pragma once

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "common/model/history.h"
#include "common/model/ids.h"
#include "common/store/repair/footprint.h"
#include "common/tables/write_buffer.h"

namespace gapless {

class ChildStore;

// The runs that a store remembers. A peer that has missed more than this copies everything again.
inline constexpr size_t kMaxRuns = 4096;

// What the sources of one store share: its identity, its revision and the commit in the making.
struct StoreState {
  explicit StoreState(Tables& disk) : buffer(disk) {}

  Revision Advance() { return revision = Revision{Raw(revision) + 1}; }

  // The revision at which the run that made `change` began.
  Revision RunStart(Revision change) const {
    const auto later = std::ranges::lower_bound(runs, change, {}, &Run::start);
    return later == runs.begin() ? Revision{0} : (later - 1)->start;
  }

  WriteBuffer buffer;
  StoreId store_id{};
  std::string name;
  bool is_read_only = false;
  History runs;
  // Readers that take whatever child the store has, so a new one starts with them.
  std::set<std::string> fleet_subscribers;
  Revision revision{};
  // The wall clock as far as retention trusts it.
  Time retention_time;
  // Above those of every removed child, which may come again to a reader that knows its old ids.
  PartId first_part_id{};
  Footprints footprints;
  // Those with something to save in this commit.
  std::vector<ChildStore*> edited_children;
};

}  // namespace gapless
