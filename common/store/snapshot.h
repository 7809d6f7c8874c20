#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "common/store/child_store.h"

namespace gapless::store {

class Store;

// What a Snapshot needs to read one part: where its blocks are, and a copy of its head.
class PartImage {
 public:
  // Take it from the view that becomes the snapshot. It serves reads within `range`, of the
  // `wanted` dimensions.
  PartImage(const ChildStore& child, const Part& part, TimeRange range,
            DimensionMask wanted = kAllDimensions);
  // Of a part that is not in the view's memory, and so has no head.
  PartImage(ChildId child, PartId part) : child_(child), part_(part), sealed_(kAllTime) {}

  // The memory that it takes, roughly.
  size_t bytes() const { return sizeof(*this) + head_.bytes(); }
  // Contains every unsealed sample.
  TimeRange head_range() const { return head_range_; }
  const HeadCopy& head() const { return head_; }

 private:
  friend class Snapshot;

  ChildId child_;
  PartId part_;
  TimeRange sealed_;
  TimeRange head_range_;
  HeadCopy head_;
};

// The tables as they were when a ReadView let go of the lock. Writers go on while it reads the
// disk. It keeps the tables open, and a reload waits for that with the lock held. So keep it
// briefly, and do not call the store meanwhile.
class Snapshot {
 public:
  Snapshot(Snapshot&& other) noexcept;
  Snapshot& operator=(Snapshot&&) = delete;
  // Tells the store of a read that failed, in case it met damage.
  ~Snapshot();

  // Reads from the start of `range`, as far as the budget goes.
  absl::StatusOr<PartSlice> Read(const PartImage& part, TimeRange range,
                                 const ReadBudget& budget = {});
  // As BlockReader's ForEach, Last and Decode.
  absl::Status ForEachBlock(const PartImage& part, TimeRange range,
                            absl::FunctionRef<bool(const BlockEntry&)> visit);
  absl::StatusOr<std::optional<BlockEntry>> LastBlock(const PartImage& part, TimeRange range);
  absl::StatusOr<Columns> DecodeBlock(const PartImage& part, const BlockEntry& entry,
                                      DimensionMask wanted);
  // LookUpLabels, of the label index.
  absl::StatusOr<std::optional<PartSet>> LookUp(ChildId child,
                                                std::span<const Selector::Need> needs);
  absl::Status ReadLabels(LabelCursor& cursor, const PartSet& among, size_t max_keys,
                          LabelCursor::Visit visit);
  // Of a part that the view had.
  absl::StatusOr<SavedDefinition> DefinitionOf(const PartImage& part);

 private:
  friend class ReadView;

  Snapshot(Store& store, tables::Tables& tables, std::vector<tables::KeyRange> holes);

  BlockReader BlocksOf(const PartImage& part) const { return {*tables_, part.child_, holes_}; }
  // Notes a read that failed, and fails one that a repair has overtaken.
  absl::Status Check(const absl::Status& read);

  Store* store_;
  std::unique_ptr<tables::FrozenReader> tables_;
  std::vector<tables::KeyRange> holes_;
  uint64_t repair_epoch_;
  absl::Status read_failure_;
};

}  // namespace gapless::store
