#include "common/store/part_cursor.h"

#include <algorithm>
#include <vector>

#include "common/base/status.h"
#include "common/store/selector_search.h"

namespace gapless::store {
namespace {

// Reading a part from the disk, beside looking at one in memory.
constexpr size_t kLoadCost = 32;
constexpr size_t kEditsPerCommit = 1024;

size_t CostOf(const Part& part) {
  return 1 + part.dimensions().size() + part.ledger().wanted().size() +
         part.ledger().absent().size();
}

}  // namespace

PartCursor::PartCursor(PartScope scope, Position from)
    : scope_(std::move(scope)), position_(std::move(from)) {
  if (!scope_.selectors.empty()) search_ = std::make_shared<SelectorSearch>(scope_.selectors);
}

absl::Status PartCursor::Walk(Store& store, Visit visit) {
  for (bool goes_on = !is_at_end_; goes_on;) {
    GAPLESS_ASSIGN_OR_RETURN(goes_on, Turn(store, visit));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> PartCursor::Turn(Store& store, Visit visit) {
  GAPLESS_ASSIGN_OR_RETURN(ReadView view, store.Read());
  ++turns_;
  cost_ = 0;
  for (auto entry = view.children().lower_bound(std::max(position_.child, scope_.child));
       entry != view.children().end(); ++entry) {
    const auto& [name, child] = *entry;
    if (!scope_.child.empty() && name != scope_.child) break;
    if (name != position_.child) {
      position_.child = name;
      position_.part.reset();
      candidates_.reset();
      remaining_.reset();
      if (!detour_.empty()) detour_ = {};
    }
    if (++cost_ > kCostPerTurn) return true;
    GAPLESS_ASSIGN_OR_RETURN(const Outcome outcome, VisitChild(child, visit));
    if (outcome == Outcome::kChildIsDone) continue;
    if (outcome == Outcome::kNeedsIndex) GAPLESS_RETURN_IF_ERROR(LookUp(std::move(view), child));
    return outcome != Outcome::kStopped;
  }
  is_at_end_ = true;
  return false;
}

absl::StatusOr<PartCursor::Outcome> PartCursor::VisitChild(const ChildStore& child, Visit visit) {
  const Catalog& catalog = child.catalog();
  Step step = position_.part ? Step::kNext : visit(child, nullptr);
  if (step == Step::kNext && !remaining_) {
    position_.part = position_.part.value_or(PartId{});
    if (search_ && !candidates_) {
      GAPLESS_ASSIGN_OR_RETURN(candidates_, search_->InCatalog(child, cost_));
      if (candidates_ && candidates_->empty() && detour_.empty()) return Outcome::kChildIsDone;
      const bool has_index = catalog.unindexed().size() < catalog.part_count();
      if (has_index && !candidates_) return Outcome::kNeedsIndex;
    }
    const auto filter = std::bind_front(&PartCursor::Filter, this);
    remaining_ = catalog.SelectRoughly(filter, candidates_ ? &*candidates_ : nullptr);
    remaining_->RemoveBefore(*position_.part);
    cost_ += remaining_->pages().size();
  }
  while (step == Step::kNext && !(remaining_->empty() && detour_.empty())) {
    is_on_detour_ = !detour_.empty();
    const PartId id = *(is_on_detour_ ? detour_ : *remaining_).begin();
    if (!is_on_detour_) position_.part = id;
    if (cost_ > kCostPerTurn) return Outcome::kTurnIsOver;
    const bool is_loaded = catalog.loaded().Contains(id);
    if (!is_loaded) cost_ += kLoadCost;
    GAPLESS_ASSIGN_OR_RETURN(const Part* part, catalog.Find(id));
    if (part != nullptr) {
      cost_ += CostOf(*part);
      const bool is_in_scope =
          !is_loaded || is_on_detour_ || !scope_.filter || scope_.filter(Summary::Of(*part));
      if (is_in_scope) step = visit(child, part);
    }
    if (step == Step::kStop) break;
    remaining_->Remove(id);
    detour_.Remove(id);
  }
  return step == Step::kStop ? Outcome::kStopped : Outcome::kChildIsDone;
}

absl::Status PartCursor::LookUp(ReadView view, const ChildStore& child) {
  const ChildId id = child.id();
  PartSet candidates = child.catalog().unindexed();
  Snapshot snapshot = std::move(view).Unlock();
  GAPLESS_ASSIGN_OR_RETURN(const auto indexed, search_->InIndex(snapshot, id, position_.child));
  if (!indexed) {
    search_ = nullptr;
    return absl::OkStatus();
  }
  candidates.Add(*indexed);
  candidates_ = std::move(candidates);
  return absl::OkStatus();
}

absl::Status ForEachPart(Store& store, PartScope scope,
                         absl::FunctionRef<void(const Part&)> visit) {
  if (scope.child.empty()) return absl::OkStatus();
  return PartCursor(std::move(scope))
      .Walk(store, [&](const ChildStore& /*child*/, const Part* part) {
        if (part != nullptr) visit(*part);
        return PartCursor::Step::kNext;
      });
}

absl::Status EditEachPart(Store& store, const PartScope& scope,
                          absl::FunctionRef<void(ChildStore&, Part&)> edit) {
  for (PartCursor cursor(scope); !cursor.is_at_end();) {
    std::vector<PartId> ids;
    GAPLESS_RETURN_IF_ERROR(cursor.Walk(store, [&](const ChildStore& /*child*/, const Part* part) {
      if (ids.size() == kEditsPerCommit) return PartCursor::Step::kStop;
      if (part != nullptr) ids.push_back(part->id());
      return PartCursor::Step::kNext;
    }));
    GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store.Write());
    GAPLESS_RETURN_IF_ERROR(transaction.writable());
    ChildStore* child = transaction.Find(scope.child);
    if (child == nullptr) break;
    for (const PartId id : ids) {
      GAPLESS_ASSIGN_OR_RETURN(Part * part, child->catalog().Find(id));
      if (part != nullptr) edit(*child, *part);
    }
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  }
  return absl::OkStatus();
}

}  // namespace gapless::store
