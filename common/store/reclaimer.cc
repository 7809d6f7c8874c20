#include "common/store/reclaimer.h"

#include "common/model/status.h"
#include "common/store/upkeep.h"

namespace gapless {
namespace {

// A short retention deletes something each second.
constexpr Millis kInterval = std::chrono::seconds(10);
constexpr uint64_t kMaxTidiedBytes = uint64_t{32} << 20;

// The keys before a child's oldest block.
absl::StatusOr<KeyRange> DeadKeys(Transaction& transaction, Source& source) {
  const auto first = FirstBlock(source);
  if (!first.ok()) {
    transaction.NoteReadFailure(first.status());
    return first.status();
  }
  KeyRange dead = BlockKey::All(source.id());
  if (*first) dead.end = (*first)->Encode();
  return dead;
}

absl::Status DiscardDeadFiles(Store& store, SourceId id) {
  GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, store.Begin());
  for (const auto& [name, source] : transaction.sources()) {
    if (source->id() != id) continue;
    GAPLESS_ASSIGN_OR_RETURN(const KeyRange dead, DeadKeys(transaction, *source));
    return transaction.Discard(dead);
  }
  return absl::OkStatus();
}

}  // namespace

void Reclaimer::NoteDeleted(SourceId source, const KeyRange& blocks) {
  garbage_[source] = Hull(garbage_[source], blocks);
}

absl::Status Reclaimer::FindGarbage() {
  GAPLESS_ASSIGN_OR_RETURN(Transaction transaction, store_.Begin());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  const bool is_reopened = std::exchange(generation_, transaction.generation()) != generation_;
  std::map<SourceId, uint64_t> known = std::exchange(clears_, {});
  for (const auto& [name, source] : transaction.sources()) {
    if (source->clears() > 0) clears_[source->id()] = source->clears();
    const bool is_cleared = source->clears() > 0 && known[source->id()] < source->clears();
    if (!is_cleared && !is_reopened) continue;
    GAPLESS_ASSIGN_OR_RETURN(const KeyRange dead, DeadKeys(transaction, *source));
    if (is_cleared || transaction.journal().staging.EstimateBytes(dead) > 0) {
      NoteDeleted(source->id(), dead);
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
      GAPLESS_ASSIGN_OR_RETURN(const Transaction transaction, store_.Begin());
      GAPLESS_RETURN_IF_ERROR(transaction.writable());
      if (transaction.journal().staging.EstimateBytes(range) > kMaxTidiedBytes) range.end.clear();
    }
    GAPLESS_RETURN_IF_ERROR(gapless::Reclaim(store_, range));
  }
  return absl::OkStatus();
}

}  // namespace gapless
