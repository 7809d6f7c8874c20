#include "common/store/snapshot.h"

#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/store/format/part_records.h"
#include "common/store/store.h"

namespace gapless::store {

PartImage::PartImage(const ChildStore& child, const Part& part, TimeRange range,
                     DimensionMask wanted)
    : child_(child.id()), part_(part.id()), sealed_(part.sealed()), head_range_(part.head()) {
  if (head_range_.Overlaps(range)) head_ = HeadCopy::Of(part, wanted);
}

Snapshot::Snapshot(Store& store, tables::Tables& tables,
                   std::vector<tables::KeyRange> holes) ABSL_NO_THREAD_SAFETY_ANALYSIS
    : store_(&store),
      tables_(std::make_unique<tables::FrozenReader>(tables)),
      holes_(std::move(holes)),
      repair_epoch_(store.repair_epoch_) {
  store.tables_mutex_.LockShared();
}

Snapshot::Snapshot(Snapshot&& other) noexcept
    : store_(std::exchange(other.store_, nullptr)),
      tables_(std::move(other.tables_)),
      holes_(std::move(other.holes_)),
      repair_epoch_(other.repair_epoch_),
      read_failure_(std::move(other.read_failure_)) {}

Snapshot::~Snapshot() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (store_ == nullptr) return;
  tables_.reset();
  store_->tables_mutex_.UnlockShared();
  if (read_failure_.ok()) return;
  const ExclusiveLock lock(store_->mutex_);
  // A repair since then has dealt with the damage, or the next read meets it again.
  if (store_->repair_epoch_ == repair_epoch_) store_->NoteReadFailure(read_failure_);
}

absl::Status Snapshot::Check(const absl::Status& read) {
  if (!read.ok()) return read_failure_ = read;
  // A block that was set aside since reads as empty, and the caller's ledger does not list it.
  if (store_->repair_epoch_ != repair_epoch_) {
    return absl::UnavailableError("the store was repaired during the read");
  }
  return absl::OkStatus();
}

absl::StatusOr<PartSlice> Snapshot::Read(const PartImage& part, TimeRange range,
                                         const ReadBudget& budget) {
  absl::StatusOr<PartSlice> slice = ReadBlocks(BlocksOf(part), part.part_, part.sealed_,
                                               part.head_range_, range, range.before, budget);
  GAPLESS_RETURN_IF_ERROR(Check(slice.status()));
  if (part.head_range_.Overlaps(slice->covered)) slice->head = part.head_;
  return slice;
}

absl::Status Snapshot::ForEachBlock(const PartImage& part, TimeRange range,
                                    absl::FunctionRef<bool(const BlockEntry&)> visit) {
  return Check(BlocksOf(part).ForEach(part.part_, part.sealed_.Intersect(range), visit));
}

absl::StatusOr<std::optional<BlockEntry>> Snapshot::LastBlock(const PartImage& part,
                                                              TimeRange range) {
  range = part.sealed_.Intersect(range);
  if (range.empty()) return std::nullopt;
  auto entry = BlocksOf(part).Last(part.part_, range);
  GAPLESS_RETURN_IF_ERROR(Check(entry.status()));
  return entry;
}

absl::StatusOr<Columns> Snapshot::DecodeBlock(const PartImage& part, const BlockEntry& entry,
                                              DimensionMask wanted) {
  auto columns = BlocksOf(part).Decode(part.part_, entry, wanted);
  GAPLESS_RETURN_IF_ERROR(Check(columns.status()));
  return columns;
}

absl::StatusOr<std::optional<PartSet>> Snapshot::LookUp(ChildId child,
                                                        std::span<const Selector::Need> needs) {
  auto parts = LookUpLabels(*tables_, child, needs);
  if (!parts.ok()) read_failure_ = parts.status();
  return parts;
}

absl::Status Snapshot::ReadLabels(LabelCursor& cursor, const PartSet& among, size_t max_keys,
                                  LabelCursor::Visit visit) {
  return Check(cursor.Read(*tables_, among, max_keys, visit));
}

absl::StatusOr<SavedDefinition> Snapshot::DefinitionOf(const PartImage& part) {
  auto definition = ReadDefinition(*tables_, part.child_, part.part_);
  GAPLESS_RETURN_IF_ERROR(Check(definition.status()));
  return definition;
}

}  // namespace gapless::store
