#include "common/store/snapshot.h"

#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/store/store.h"

namespace gapless::store {

PartImage::PartImage(const ChildStore& child, const Part& part, TimeRange range,
                     DimensionMask wanted)
    : child_(child.id()), part_(part.id()), sealed_(part.sealed()), head_range_(part.head()) {
  if (head_range_.Overlaps(range)) head_ = HeadCopy::Of(part, wanted);
}

Snapshot::Snapshot(Store& store, tables::Tables& tables) ABSL_NO_THREAD_SAFETY_ANALYSIS
    : store_(&store),
      blocks_(tables.NewCursor(tables::Table::kBlocks)),
      repair_epoch_(store.repair_epoch_) {
  store.tables_mutex_.LockShared();
}

Snapshot::Snapshot(Snapshot&& other) noexcept
    : store_(std::exchange(other.store_, nullptr)),
      blocks_(std::move(other.blocks_)),
      repair_epoch_(other.repair_epoch_),
      read_failure_(std::move(other.read_failure_)) {}

Snapshot::~Snapshot() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (store_ == nullptr) return;
  blocks_.reset();
  store_->tables_mutex_.UnlockShared();
  if (read_failure_.ok()) return;
  const ExclusiveLock lock(store_->mutex_);
  // A repair since then has dealt with the damage, or the next read meets it again.
  if (store_->repair_epoch_ == repair_epoch_) store_->NoteReadFailure(read_failure_);
}

absl::StatusOr<PartSlice> Snapshot::Read(const PartImage& part, TimeRange range,
                                         ReadBudget budget) {
  const auto seek =
      [&](std::string_view key) -> absl::StatusOr<std::optional<tables::WriteBuffer::Entry>> {
    blocks_->Seek(key);
    GAPLESS_RETURN_IF_ERROR(blocks_->status());
    if (!blocks_->Valid()) return std::nullopt;
    return tables::WriteBuffer::Entry{blocks_->key(), blocks_->value()};
  };
  const auto first = [&](TimeRange rest) {
    return FindBlock(seek, part.child_, part.part_, rest.Intersect(part.sealed_));
  };
  absl::StatusOr<PartSlice> slice =
      ReadBlocks(first, part.head_range_, range, range.before, budget);
  if (!slice.ok()) {
    read_failure_ = slice.status();
    return slice;
  }
  // A block that was set aside since reads as empty, and the caller's ledger does not list it.
  if (store_->repair_epoch_ != repair_epoch_) {
    return absl::UnavailableError("the store was repaired during the read");
  }
  if (part.head_range_.Overlaps(slice->covered)) slice->head = part.head_;
  return slice;
}

}  // namespace gapless::store
