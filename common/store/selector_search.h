#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/selector.h"
#include "common/store/snapshot.h"

namespace gapless::store {

// Narrows a child's parts down to those in which any of some selectors may choose a series. Each
// way gives nothing if it cannot do so.
class SelectorSearch {
 public:
  // The selectors must outlive it.
  explicit SelectorSearch(std::span<const Selector> selectors);

  // Without the label index: where the child's sketch rules a selector out, or the selector names
  // one chart. It adds to `cost` what it has read, counted in keys.
  absl::StatusOr<std::optional<PartSet>> InCatalog(const ChildStore& child, size_t& cost) const;
  // Of the indexed parts alone.
  absl::StatusOr<std::optional<PartSet>> InIndex(Snapshot& snapshot, ChildId child,
                                                 std::string_view child_name) const;

 private:
  struct Clues {
    const Selector* selector = nullptr;
    std::vector<Selector::Need> needs;
    std::vector<LabelSketch::Probe> probes;
    std::optional<Labels> chart;
  };

  std::vector<Clues> clues_;
};

}  // namespace gapless::store
