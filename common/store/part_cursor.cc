#include "common/store/part_cursor.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::store {
namespace {

size_t CostOf(const Part& part) {
  return 1 + part.dimensions().size() + part.ledger().wanted().size() +
         part.ledger().absent().size();
}

}  // namespace

absl::Status PartCursor::Walk(Store& store, Visit visit) {
  for (bool goes_on = !is_at_end_; goes_on;) {
    GAPLESS_ASSIGN_OR_RETURN(const ReadView view, store.Read());
    goes_on = Turn(view, visit);
  }
  return absl::OkStatus();
}

bool PartCursor::Turn(const ReadView& view, Visit visit) {
  size_t cost = 0;
  for (auto entry = view.children().lower_bound(std::max(position_.child, only_child_));
       entry != view.children().end(); ++entry) {
    const auto& [name, child] = *entry;
    if (!only_child_.empty() && name != only_child_) break;
    if (name != position_.child) position_ = {name};
    if (++cost > kCostPerTurn) return true;
    Step step = position_.part ? Step::kNext : visit(child, nullptr);
    const Catalog::Parts& parts = child.catalog().parts();
    for (auto it = parts.lower_bound(position_.part.value_or(PartId{}));
         step == Step::kNext && it != parts.end(); ++it) {
      position_.part = it->first;
      if (cost > kCostPerTurn) return true;
      cost += CostOf(*it->second);
      step = visit(child, it->second);
    }
    if (step == Step::kStop) return false;
  }
  is_at_end_ = true;
  return false;
}

absl::Status ForEachPart(Store& store, const std::string& child,
                         absl::FunctionRef<void(const Part&)> visit) {
  if (child.empty()) return absl::OkStatus();
  return PartCursor(child).Walk(store, [&](const ChildStore& /*child*/, const Part* part) {
    if (part != nullptr) visit(*part);
    return PartCursor::Step::kNext;
  });
}

}  // namespace gapless::store
