#include "common/maintenance/reclaimer.h"

#include "common/base/status.h"
#include "common/maintenance/steps.h"

namespace gapless {
namespace {

// A short retention deletes something each second.
constexpr Millis kInterval = std::chrono::seconds(10);
constexpr uint64_t kMaxTidiedBytes = uint64_t{32} << 20;

// The keys before a child's oldest block.
absl::StatusOr<KeyRange> DeadKeys(WriteTxn& transaction, ChildStore& child) {
  const auto first = FirstBlock(child);
  if (!first.ok()) {
    transaction.NoteReadFailure(first.status());
    return first.status();
  }
  KeyRange dead = BlockKey::All(child.id());
  if (*first) dead.end = (*first)->Encode();
  return dead;
}

absl::Status DiscardDeadFiles(Store& store, ChildId id) {
  GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store.Begin());
  for (const auto& [name, child] : transaction.children()) {
    if (child->id() != id) continue;
    GAPLESS_ASSIGN_OR_RETURN(const KeyRange dead, DeadKeys(transaction, *child));
    return transaction.Discard(dead);
  }
  return absl::OkStatus();
}

}  // namespace

void Reclaimer::NoteDeleted(ChildId child, const KeyRange& blocks) {
  garbage_[child] = Hull(garbage_[child], blocks);
}

absl::Status Reclaimer::FindGarbage() {
  GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store_.Begin());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  const bool is_reopened = std::exchange(generation_, transaction.generation()) != generation_;
  std::map<ChildId, uint64_t> known = std::exchange(clears_, {});
  for (const auto& [name, child] : transaction.children()) {
    if (child->clears() > 0) clears_[child->id()] = child->clears();
    const bool is_cleared = child->clears() > 0 && known[child->id()] < child->clears();
    if (!is_cleared && !is_reopened) continue;
    GAPLESS_ASSIGN_OR_RETURN(const KeyRange dead, DeadKeys(transaction, *child));
    if (is_cleared || transaction.store_state().buffer.EstimateBytes(dead) > 0) {
      NoteDeleted(child->id(), dead);
      next_ = {};
    }
  }
  return absl::OkStatus();
}

absl::Status Reclaimer::Tick(Instant now) {
  GAPLESS_RETURN_IF_ERROR(FindGarbage());
  if (garbage_.empty() || now < next_) return absl::OkStatus();
  next_ = now + kInterval;
  return Reclaim();
}

absl::Status Reclaimer::Reclaim() {
  // Whole files go first, which makes room for the compactions on a full disk.
  for (const auto& [id, blocks] : garbage_) GAPLESS_RETURN_IF_ERROR(DiscardDeadFiles(store_, id));
  for (const auto& [id, blocks] : garbage_) {
    GAPLESS_RETURN_IF_ERROR(gapless::Reclaim(store_, blocks));
  }
  garbage_.clear();
  return gapless::Reclaim(store_, KeyRange::All(Table::kState));
}

absl::Status Reclaimer::Tidy(const std::function<bool()>& is_late) {
  for (const Table table : {Table::kState, Table::kBlocks}) {
    if (is_late()) break;
    KeyRange range = KeyRange::All(table);
    {
      GAPLESS_ASSIGN_OR_RETURN(const WriteTxn transaction, store_.Begin());
      GAPLESS_RETURN_IF_ERROR(transaction.writable());
      if (transaction.store_state().buffer.EstimateBytes(range) > kMaxTidiedBytes)
        range.end.clear();
    }
    GAPLESS_RETURN_IF_ERROR(gapless::Reclaim(store_, range));
  }
  return absl::OkStatus();
}

}  // namespace gapless
