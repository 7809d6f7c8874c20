#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "common/store/repair/footprint.h"
#include "common/tables/tables.h"

namespace gapless {

// What could not be read of a store's tables.
struct Damage {
  bool Touches(const KeyRange& range) const {
    return std::ranges::any_of(holes, [&](const KeyRange& hole) { return hole.Overlaps(range); });
  }
  bool Touches(Table table) const { return Touches(KeyRange::All(table)); }
  void DoubtEverything() { holes = {KeyRange::All(Table::kState), KeyRange::All(Table::kBlocks)}; }

  // A key in a hole may be missing, or have an earlier value. Anywhere in a table that has a hole,
  // a deleted key may be back.
  std::vector<KeyRange> holes;
  // The tables are as an earlier commit left them.
  bool lost_last_commits = false;
  // When the last commit was made, by the file system's clock.
  Time last_write;
  // As the last commit left them. None if that copy is damaged too.
  Footprints footprints;
};

// The repairs in the life of a data directory.
struct Repairs {
  uint64_t count = 0;
  std::string last;  // Its cause and what was lost, for people.
};

}  // namespace gapless
