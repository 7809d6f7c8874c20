#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "common/codec/series_buffer.h"
#include "common/model/ids.h"
#include "common/model/interval_map.h"
#include "common/model/labels.h"
#include "common/model/ledger.h"
#include "common/model/series_name.h"
#include "common/store/samples/empty_spans.h"

namespace gapless {

struct Part;

// The labels of a part's dimensions together. It keeps a definition within one message.
inline constexpr size_t kMaxDefinitionBytes = size_t{64} * 1024;

struct Dimension {
  Labels labels;
  SeriesBuffer head;
  // Known to have no sample of this series, so a write there needs no read.
  TimeRange vacant = kAllTime;
  // See ActiveSeries.
  uint32_t newest = 0;
  // See SeriesBudget.
  uint32_t active_period = 0;
};

// The series of one metric name, job and instance: what users call a part.
struct Chart {
  Labels labels;
  Metadata metadata;
  absl::InlinedVector<Part*, 1> parts;  // In order of number.
  // Only for a chart of several parts. One part is quicker to scan.
  std::unique_ptr<absl::flat_hash_map<Labels, SeriesRef>> index;
};

// How the source that a part is copied from names it.
struct Binding {
  PartId remote_id{};
  uint32_t remote_dimensions = 0;
  // By remote dimension. Empty when they are numbered alike here, as they are unless the source
  // has been wiped or restored.
  std::vector<SeriesRef> series;
};

// One part of a chart: the unit of storage and replication.
struct Part {
  DimensionMask all_dimensions() const {
    return dimensions.size() == kMaxDimensions ? kAllDimensions : MaskOf(dimensions.size()) - 1;
  }
  Revision last_change() const { return std::max(revision, definition_revision); }
  const Ledger& ledger() const;
  void set_ledger(Ledger ledger);

  // A live row touches the fields from here to `chart` alone, so they lie together.
  PartId id{};
  uint32_t summary_slot = 0;  // See AppendSummary.
  std::vector<Dimension> dimensions;
  // Every sample ever written, and every span of the ledger, lies in it.
  TimeRange extent;
  // The last change to the samples, the extent or the ledger.
  Revision revision{};
  TimeRange head;  // Contains every unsealed sample.
  uint32_t head_samples = 0;
  bool state_is_unsaved = false;
  bool definition_is_unsaved = false;
  std::unique_ptr<EmptySpans>
      empty_spans;  // From the first write that comes out of order, until a seal.
  std::unique_ptr<const Ledger> ledger_unless_empty;
  // On a parent. The source's samples up to `known_until` are held or in the ledger, as of the
  // source's `known_revision`.
  std::optional<Time> known_until;
  std::optional<Binding> binding;

  Chart* chart = nullptr;
  uint32_t number = 0;
  Revision known_revision{};
  Revision definition_revision{};
  // The revision of the last write at or before the end of the extent, and of each run's first
  // write. So it tells what a peer has missed, and how much of the part a restore left intact.
  IntervalMap<Revision> changed;
  TimeRange sealed;             // Contains every block.
  uint64_t sealed_samples = 0;  // It tells a repair whether the blocks are all there.
  TimeRange merged;  // Contains all that an earlier version of a block lacks in its midst.
  Revision sealed_revision{};
};

inline const Ledger& Part::ledger() const {
  static const Ledger kEmpty;
  return ledger_unless_empty ? *ledger_unless_empty : kEmpty;
}

inline void Part::set_ledger(Ledger ledger) {
  ledger_unless_empty =
      ledger == Ledger() ? nullptr : std::make_unique<const Ledger>(std::move(ledger));
}

}  // namespace gapless
