#include "common/maintenance/reclaimer.h"

#include "common/base/status.h"

namespace gapless::maintenance {
namespace {

// A short retention deletes something each second.
constexpr Millis kInterval = std::chrono::seconds(10);
constexpr uint64_t kMaxTidiedBytes = uint64_t{32} << 20;

absl::StatusOr<tables::KeyRange> DeadKeys(const store::ReadView& view,
                                          const store::ChildStore& child) {
  absl::StatusOr<tables::KeyRange> dead = child.blocks().DeadKeys();
  if (!dead.ok()) view.NoteReadFailure(dead.status());
  return dead;
}

absl::Status DiscardDeadFiles(store::Store& store, store::ChildId id) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  for (const auto& [name, child] : transaction.children()) {
    if (child.id() != id) continue;
    GAPLESS_ASSIGN_OR_RETURN(const tables::KeyRange dead, DeadKeys(transaction, child));
    return transaction.Discard(dead);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReclaimState(store::Store& store) {
  tables::KeyRange keys = tables::KeyRange::All(tables::Table::kState);
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
    if (view.EstimateBytes(keys) > kMaxTidiedBytes)
      keys = store::StateKey::All(store::RecordKind::kLog);
  }
  return store.Reclaim(keys);
}

void Reclaimer::NoteDeleted(store::ChildId child, const tables::KeyRange& blocks) {
  garbage_[child] = garbage_[child].Hull(blocks);
}

absl::Status Reclaimer::FindGarbage() {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
  GAPLESS_RETURN_IF_ERROR(view.writable());
  const bool is_reopened = events_->Take(store::Event::kReloaded);
  for (const auto& [name, child] : view.children()) {
    const bool is_cleared = events_->Take(store::Event::kCleared, child.id());
    if (!is_cleared && !is_reopened) continue;
    GAPLESS_ASSIGN_OR_RETURN(const tables::KeyRange dead, DeadKeys(view, child));
    if (is_cleared || view.EstimateBytes(dead) > 0) {
      NoteDeleted(child.id(), dead);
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
    GAPLESS_RETURN_IF_ERROR(store_.Reclaim(blocks));
  }
  garbage_.clear();
  return ReclaimState(store_);
}

absl::Status Reclaimer::Tidy(const std::function<bool()>& is_late) {
  for (const tables::Table table : {tables::Table::kState, tables::Table::kBlocks}) {
    if (is_late()) break;
    tables::KeyRange range = tables::KeyRange::All(table);
    {
      GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
      GAPLESS_RETURN_IF_ERROR(view.writable());
      if (view.EstimateBytes(range) > kMaxTidiedBytes) range.end.clear();
    }
    GAPLESS_RETURN_IF_ERROR(store_.Reclaim(range));
  }
  return absl::OkStatus();
}

}  // namespace gapless::maintenance
