#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "common/base/compact_vector.h"
#include "common/codec/payload_buffer.h"
#include "common/codec/series_buffer.h"
#include "common/model/ids.h"
#include "common/model/labels.h"
#include "common/model/ledger.h"
#include "common/model/series_name.h"
#include "common/store/catalog/changed_spans.h"
#include "common/store/catalog/chart.h"
#include "common/store/catalog/known_times.h"
#include "common/store/catalog/packed_range.h"

// A part's fields come in groups, and each group is a base class with one owner: the friend that
// alone may write them. So a `Part&` changes nothing by itself. It names the part to an operation
// of its ChildStore.
//
// Most parts have one or two series, so a part is much of what an active series costs in memory.
namespace gapless::store {

// The labels of a part's dimensions together. It keeps a definition within one message.
inline constexpr size_t kMaxDefinitionBytes = size_t{64} * 1024;

// One series of a part.
struct Dimension {
  Labels labels;
  // Head keeps these two. The series is known to have no sample in `vacant`, so a write there needs
  // no read.
  codec::SeriesBuffer head;
  PackedRange vacant{kAllTime};
  uint32_t newest = 0;  // ActiveSeries keeps it.
};

// How the upstream store names a part.
struct Binding {
  PartId remote_id{};
  uint32_t remote_dimensions = 0;
};

// Some series of a part have expired up to a time, while --retain keeps others longer. The ledger
// cannot say that, since it speaks for the whole part.
struct Thinning {
  DimensionMask dimensions = 0;
  Time until;

  friend bool operator==(const Thinning&, const Thinning&) = default;
};

// Which series of a part were written in a period of SeriesBudget, and in the one before it.
struct WrittenSeries {
  uint32_t period = 0;
  DimensionMask now = 0;
  DimensionMask earlier = 0;
};

// What few parts have, in an allocation that the others are spared. This group alone has several
// owners, each of which writes its own fields.
class PartExtras {
 public:
  Thinning thinning() const { return extras().thinning; }
  // Null unless it has unsealed samples that are not floats.
  const codec::PayloadBuffer* head_payloads() const {
    return extras_ ? extras_->head_payloads.get() : nullptr;
  }
  const Ledger& ledger() const { return extras().ledger; }
  // By remote dimension. Empty when they are numbered alike here, as they are unless the upstream
  // store has been wiped or restored.
  std::span<const SeriesRef> bound_series() const {
    return extras_ ? extras_->bound_series : std::span<const SeriesRef>();
  }

 private:
  friend class BlockTable;
  friend class ChangeTracker;
  friend class Head;
  friend class ReplicaState;

  struct Extras {
    bool empty() const {
      return thinning == Thinning() && !head_payloads && !known_times && ledger == Ledger() &&
             bound_series.empty();
    }

    Thinning thinning;  // BlockTable's.
    // Head's. It has `known_times` while writes come out of order.
    std::unique_ptr<codec::PayloadBuffer> head_payloads;
    std::unique_ptr<KnownTimes> known_times;
    Ledger ledger;                        // ChangeTracker's.
    std::vector<SeriesRef> bound_series;  // ReplicaState's.
  };

  const Extras& extras() const {
    static const Extras kNone;
    return extras_ ? *extras_ : kNone;
  }
  KnownTimes* known_times() const { return extras_ ? extras_->known_times.get() : nullptr; }

  // The allocation comes with the first field that is set, and goes with the last.
  template <typename Field>
  void SetExtra(Field Extras::* field, Field value) {
    if (!extras_ && value == Field()) return;
    if (!extras_) extras_ = std::make_unique<Extras>();
    *extras_.*field = std::move(value);
    if (extras_->empty()) extras_.reset();
  }

  std::unique_ptr<Extras> extras_;
};

class PartBudget {
 public:
  const WrittenSeries& written() const { return written_; }

 private:
  friend class SeriesBudget;

  WrittenSeries written_;
};

class PartBlocks {
 public:
  // Contains every block.
  TimeRange sealed() const { return sealed_; }
  // It tells a repair whether the blocks are all there.
  uint64_t sealed_samples() const { return sealed_samples_; }
  uint64_t sealed_bytes() const { return sealed_bytes_; }
  // The rows that were logged up to this revision are in blocks.
  Revision sealed_revision() const { return sealed_revision_; }

 private:
  friend class BlockTable;

  TimeRange sealed_;
  uint64_t sealed_samples_ = 0;
  uint64_t sealed_bytes_ = 0;
  Revision sealed_revision_{};
};

class PartDefinition {
 public:
  const Chart& chart() const { return *chart_; }
  // Among the parts of its chart. Unlike the id, it is the same in every store.
  uint32_t number() const { return number_; }
  PartId id() const { return id_; }
  ValueKind kind() const { return kind_; }
  // Its series are sent and fetched first, and evicted last.
  bool is_priority() const { return is_priority_; }
  std::span<const Dimension> dimensions() const { return dimensions_; }
  DimensionMask all_dimensions() const { return MaskOfFirst(dimensions_.size()); }

 private:
  friend class Catalog;
  // These write their own fields of each Dimension.
  friend class ActiveSeries;
  friend class Head;

  Chart* chart_ = nullptr;
  // The next fields fill its padding.
  [[no_unique_address]] CompactVector<Dimension, uint8_t> dimensions_;
  ValueKind kind_{};
  bool is_priority_ = false;
  uint32_t number_ = 0;
  PartId id_{};
};

class PartHead {
 public:
  // Contains every unsealed sample.
  TimeRange head() const { return head_; }
  uint32_t head_samples() const { return head_samples_; }

 private:
  friend class Head;

  TimeRange head_;
  uint32_t head_samples_ = 0;
};

class PartSummarySlot {
  friend class AppendSummary;

  uint32_t summary_slot_ = 0;
};

class PartDirtyFlags {
 public:
  // Memory has something of its records that the disk lacks.
  bool is_unsaved() const { return state_is_unsaved_; }

 private:
  friend class DirtySet;

  bool state_is_unsaved_ = false;
  bool definition_is_unsaved_ = false;
};

class PartCacheEntry {
  friend class PartCache;

  static constexpr int kTicketBits = 63;

  // It was written shortly before it was last unloaded.
  bool came_back_ : 1 = false;
  uint64_t ticket_ : kTicketBits = 0;  // Its place in the cache's queue, or 0.
};

// Set only in a copy of a child.
class PartReplica {
 public:
  // The upstream samples up to `known_until` are held or in the ledger, as of the upstream store's
  // `known_revision`.
  std::optional<Time> known_until() const {
    return has_known_until_ ? std::optional(known_until_) : std::nullopt;
  }
  Revision known_revision() const { return known_revision_; }
  std::optional<Binding> binding() const {
    return is_bound_ ? std::optional(Binding{remote_id_, remote_dimensions_}) : std::nullopt;
  }

 private:
  friend class ReplicaState;

  Time known_until_;
  Revision known_revision_{};
  PartId remote_id_{};
  uint8_t remote_dimensions_ = 0;
  bool is_bound_ = false;
  bool has_known_until_ = false;
};

class PartHistory {
 public:
  // Contains every sample ever written, and every span of the ledger.
  TimeRange extent() const { return extent_; }
  // The last change to the samples, the extent or the ledger.
  Revision revision() const { return revision_; }
  Revision definition_revision() const { return definition_revision_; }
  Revision last_change() const { return std::max(revision_, definition_revision_); }
  // The revision of the last write at or before the end of the extent, and of each run's first
  // write. So it tells what a peer has missed, and how much of the part a restore left intact.
  const ChangedSpans& changed() const { return changed_; }

 private:
  friend class ChangeTracker;

  TimeRange extent_;
  Revision revision_{};
  Revision definition_revision_{};
  ChangedSpans changed_;
};

// Up to kMaxDimensions series of one chart: the unit of storage and replication. The order of the
// bases keeps the fields that a live row touches together, from the definition on, and has each
// small base fill the padding of the one before.
class Part final : public PartCacheEntry,
                   public PartBlocks,
                   public PartBudget,
                   public PartDefinition,
                   public PartDirtyFlags,
                   public PartHead,
                   public PartSummarySlot,
                   public PartExtras,
                   public PartReplica,
                   public PartHistory {
 public:
  // Contains every sample that the store has of the part.
  TimeRange held() const { return sealed().Hull(head()); }

 private:
  friend class Catalog;

  Part() = default;
};

inline SeriesRef Series::ref() const { return {part->id(), dimension}; }
inline const Labels& Series::labels() const { return part->dimensions()[dimension].labels; }

}  // namespace gapless::store
