#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/base/time.h"
#include "common/tables/tables.h"

namespace gapless::tables {

// What could not be read of a store's tables. A salvage writes it, and a repair reads it.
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
};

std::string EncodeDamage(const Damage& damage);
// Adds to `damage`, or fails with DataLoss.
absl::Status DecodeDamage(std::string_view bytes, Damage& damage);

}  // namespace gapless::tables
