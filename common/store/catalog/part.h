#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "common/codec/payload_buffer.h"
#include "common/codec/series_buffer.h"
#include "common/model/ids.h"
#include "common/model/interval_map.h"
#include "common/model/labels.h"
#include "common/model/ledger.h"
#include "common/model/series_name.h"
#include "common/store/catalog/chart.h"
#include "common/store/catalog/known_times.h"

// A part's fields come in groups, and each group is a base class with one owner: the friend that
// alone may write them. So a `Part&` changes nothing by itself. It names the part to an operation
// of its ChildStore.
namespace gapless::store {

// The labels of a part's dimensions together. It keeps a definition within one message.
inline constexpr size_t kMaxDefinitionBytes = size_t{64} * 1024;

// One series of a part.
struct Dimension {
  Labels labels;
  // Head keeps these two. The series is known to have no sample in `vacant`, so a write there needs
  // no read.
  codec::SeriesBuffer head;
  TimeRange vacant = kAllTime;
  uint32_t newest = 0;  // ActiveSeries keeps it.
};

// How the upstream store names a part.
struct Binding {
  PartId remote_id{};
  uint32_t remote_dimensions = 0;
  // By remote dimension. Empty when they are numbered alike here, as they are unless the upstream
  // store has been wiped or restored.
  std::vector<SeriesRef> series;
};

// Some series of a part have expired up to a time, while --retain keeps others longer. The ledger
// cannot say that, since it speaks for the whole part.
struct Thinning {
  DimensionMask dimensions = 0;
  Time until;
};

// Which series of a part were written in a period of SeriesBudget, and in the one before it.
struct WrittenSeries {
  uint32_t period = 0;
  DimensionMask now = 0;
  DimensionMask earlier = 0;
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
  Thinning thinning() const { return thinning_; }

 private:
  friend class BlockTable;

  TimeRange sealed_;
  uint64_t sealed_samples_ = 0;
  uint64_t sealed_bytes_ = 0;
  Revision sealed_revision_{};
  Thinning thinning_;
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
  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  DimensionMask all_dimensions() const { return MaskOfFirst(dimensions_.size()); }

 private:
  friend class Catalog;
  // These write their own fields of each Dimension.
  friend class ActiveSeries;
  friend class Head;

  Chart* chart_ = nullptr;
  uint32_t number_ = 0;
  PartId id_{};
  ValueKind kind_{};
  bool is_priority_ = false;
  std::vector<Dimension> dimensions_;
};

class PartHead {
 public:
  // Contains every unsealed sample.
  TimeRange head() const { return head_; }
  uint32_t head_samples() const { return head_samples_; }
  // Null unless it has unsealed samples that are not floats.
  const codec::PayloadBuffer* head_payloads() const { return head_payloads_.get(); }

 private:
  friend class Head;

  std::unique_ptr<codec::PayloadBuffer> head_payloads_;
  // While writes come out of order.
  std::unique_ptr<KnownTimes> known_times_;
  TimeRange head_;
  uint32_t head_samples_ = 0;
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

  // It was written shortly before it was last unloaded.
  bool came_back_ = false;
  uint64_t ticket_ = 0;  // Its place in the cache's queue, or 0.
};

// Set only in a copy of a child.
class PartReplica {
 public:
  // The upstream samples up to `known_until` are held or in the ledger, as of the upstream store's
  // `known_revision`.
  std::optional<Time> known_until() const { return known_until_; }
  Revision known_revision() const { return known_revision_; }
  const std::optional<Binding>& binding() const { return binding_; }

 private:
  friend class ReplicaState;

  std::optional<Time> known_until_;
  std::optional<Binding> binding_;
  Revision known_revision_{};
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
  const IntervalMap<Revision>& changed() const { return changed_; }
  const Ledger& ledger() const {
    static const Ledger kEmpty;
    return ledger_unless_empty_ ? *ledger_unless_empty_ : kEmpty;
  }

 private:
  friend class ChangeTracker;
  friend class AppendSummary;  // For `summary_slot_`.

  TimeRange extent_;
  Revision revision_{};
  std::unique_ptr<const Ledger> ledger_unless_empty_;
  uint32_t summary_slot_ = 0;
  Revision definition_revision_{};
  IntervalMap<Revision> changed_;
};

// Up to kMaxDimensions series of one chart: the unit of storage and replication. The order of the
// bases keeps the fields that a live row touches together, from the dimensions to the ledger.
class Part final : public PartBudget,
                   public PartBlocks,
                   public PartDefinition,
                   public PartHead,
                   public PartDirtyFlags,
                   public PartReplica,
                   public PartHistory,
                   public PartCacheEntry {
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
