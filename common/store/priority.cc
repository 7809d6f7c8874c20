#include "common/store/priority.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/store/part_cursor.h"

namespace gapless::store {

absl::Status ChoosePriorityParts(Store& store, const std::string& child,
                                 std::span<const Selector> selectors) {
  const auto choose = [&](ChildStore& child_store, Part& part) {
    const auto is_chosen = [&](const Dimension& series) {
      return std::ranges::any_of(selectors, [&](const Selector& selector) {
        return selector.Matches(child, part.chart().labels, series.labels);
      });
    };
    child_store.SetPriority(part, std::ranges::any_of(part.dimensions(), is_chosen));
  };
  constexpr size_t kPartsPerCommit = 4096;
  for (std::optional<PartId> next = PartId{}; next;) {
    GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store.Write());
    GAPLESS_RETURN_IF_ERROR(transaction.writable());
    ChildStore* child_store = transaction.Find(child);
    if (child_store == nullptr) return absl::OkStatus();
    const Catalog& catalog = child_store->catalog();
    next = catalog.priority().First(*next);
    for (size_t done = 0; next && done < kPartsPerCommit; ++done) {
      GAPLESS_ASSIGN_OR_RETURN(Part * part, catalog.Find(*next));
      choose(*child_store, *part);
      next = catalog.priority().First(After(*next));
    }
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  }
  if (selectors.empty()) return absl::OkStatus();
  return EditEachPart(store, {.child = child, .selectors = selectors}, choose);
}

}  // namespace gapless::store
