#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "common/store/catalog/by_labels.h"
#include "common/store/catalog/page.h"
#include "common/store/catalog/part.h"
#include "common/store/catalog/part_table.h"
#include "common/store/index/label_index.h"
#include "common/store/index/label_sketch.h"
#include "common/store/index/name_index.h"

namespace gapless::store {

struct SavedDefinition;

// The charts, parts and series of one child. They live on the disk, and a lookup loads what it
// finds. A pointer to a part lasts until the next commit, or until the store's lock is given up:
// only then does the PartCache unload any.
//
// A new part enters the name and label indexes later, together with many others. Until then it
// stays loaded, and each start loads it again. So a small store has no index at all.
class Catalog {
 public:
  // Keeps the fields of a part that are not its definition.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual absl::StatusOr<SavedPartState> ReadState(PartId id) const = 0;
    virtual void NoteLoaded(Part& part, Revision defined, SavedPartState saved) = 0;
  };

  Catalog(tables::WriteBuffer& buffer, ChildId child, Owner& owner);

  bool empty() const { return part_count_ == 0; }
  size_t part_count() const { return part_count_; }
  size_t chart_count() const { return totals_.charts; }
  size_t series_count() const { return totals_.series; }
  bool is_pending() const { return totals_.pending_parts > 0; }
  // The pending spans of all parts, added up.
  double pending_millis() const { return is_pending() ? totals_.pending_millis : 0; }
  // The start of the earliest, as of the last commit.
  std::optional<Time> pending_after() const;

  // Searching. None of these reads the disk.

  bool Has(PartId id) const { return (PartsOf(PageOf(id)) & BitOf(id)) != 0; }
  PageMask PartsOf(uint32_t page) const;
  // Has every part whose summary `filter` takes, and may have others of their pages. It starts at
  // `from`, and ends with the page that brings it to `limit`.
  PartSet Select(SummaryFilter filter, PartId from = {},
                 size_t limit = std::numeric_limits<size_t>::max()) const;
  // Like Select, but it looks at no part, and so also has all that are loaded. With `candidates`,
  // it has only those.
  PartSet SelectRoughly(SummaryFilter filter, const PartSet* candidates) const;
  Summary Summarize() const;
  // Of each page with a pending part, in order: the earliest time, and the page.
  const absl::btree_set<std::pair<Time, uint32_t>>& pending_pages() const { return pending_pages_; }

  const PartSet& priority() const { return priority_; }
  const PartSet& loaded() const { return loaded_; }
  // A lookup in the label index misses these.
  const PartSet& unindexed() const { return unindexed_; }
  Part* FindLoaded(PartId id) const { return parts_.Find(id); }

  // Looking up. Each gives null, or nothing, for what the child does not have.

  absl::StatusOr<Part*> Find(PartId id) const;
  absl::StatusOr<Part*> FindPart(const Labels& labels, uint32_t number) const;
  absl::StatusOr<Part*> FindLastPart(const Chart& chart) const;
  absl::StatusOr<Part*> FindLastFloatPart(const Chart& chart, bool is_priority) const;
  absl::StatusOr<const Chart*> FindChart(const Labels& labels) const;
  absl::StatusOr<std::optional<Series>> FindSeries(const SeriesName& name) const;
  // `hint` is the dimension to try first.
  absl::StatusOr<std::optional<Series>> FindSeries(const Chart& chart, const Labels& dimension,
                                                   size_t hint = 0) const;
  // For an id that no loaded part is bound to.
  absl::StatusOr<Part*> LoadByRemoteId(PartId remote_id) const;
  // Makes it when it is first asked for, and then adds the labels that it has read to `cost`.
  absl::StatusOr<const LabelSketch*> Sketch(size_t& cost) const;
  static bool HasRoom(const Part& part, const Labels& dimension);

  // Editing.

  // `chart` is what FindChart gives for `labels`.
  Part& Add(PartId id, const Labels& labels, const Chart* chart, uint32_t number, ValueKind kind);
  Series AddDimension(Part& part, Labels labels);
  // The chart has no series with these labels yet.
  void Rename(Series series, Labels labels);
  void SetPriority(Part& part, bool is_priority);
  // Describes the whole chart of a part that has just been defined anew.
  void Describe(Part& part, const Metadata& metadata);
  // Call each before the part changes in that way.
  void NoteLedger(const Part& part, const Ledger& ledger);
  void NoteBinding(const Part& part, const std::optional<Binding>& binding);
  // For when all bindings end at once.
  void ForgetRemoteIds() { names_.DeleteRemoteIds(); }
  void Remove(Part& part);
  void Clear();

  // Indexes the first `limit` of the unindexed parts that share their keys of the label index with
  // `id`.
  void Index(PartId id, size_t limit);
  // The part is indexed and saved.
  void Unload(Part& part);

  void NoteSaved(const Part& part) { dirty_pages_.insert(PageOf(part.id())); }
  // Stages what has changed. Call it once each part's own records are staged.
  absl::Status Save();

  // Reads the pages, and loads the unindexed parts.
  absl::Status Open();
  // For a rebuild: takes in a part of which there are only its own records.
  absl::StatusOr<Part*> Adopt(PartId id, SavedDefinition definition, SavedPartState state);

 private:
  bool is_all_loaded() const { return loaded_.size() == part_count_; }
  PageMask Match(uint32_t number, const Page& page, SummaryFilter filter) const;
  Chart* FindLoadedChart(const Labels& labels) const;
  absl::StatusOr<Part*> Load(PartId id) const;
  absl::StatusOr<Chart*> LoadChart(const Labels& labels, bool is_shared) const;
  Part& Attach(PartId id, Chart& chart, uint32_t number, ValueKind kind) const;
  static Series AttachDimension(Part& part, Labels labels);
  void Detach(Part& part);
  void Share(Chart& chart);
  void MarkUnindexed(PartId id);
  absl::Status SavePage(uint32_t number);
  absl::StatusOr<Summary> SummarizeUnloaded(uint32_t number, PageMask parts);

  tables::WriteBuffer& buffer_;
  const ChildId child_;
  Owner& owner_;
  NameIndex names_;
  LabelIndexWriter labels_;

  absl::btree_map<uint32_t, Page> pages_;
  absl::btree_set<std::pair<Time, uint32_t>> pending_pages_;
  size_t part_count_ = 0;
  Totals totals_;
  PartSet unindexed_;
  PartSet priority_;

  // What is loaded.
  mutable absl::flat_hash_set<std::unique_ptr<Chart>, ByLabels, ByLabels> charts_;
  mutable PartTable parts_;
  mutable PartSet loaded_;
  // Of a page's other parts. It spares each save of a loaded part the reading of their records.
  mutable absl::flat_hash_map<uint32_t, Summary> unloaded_summaries_;

  mutable std::optional<LabelSketch> sketch_;

  // What the next Save must write.
  absl::btree_set<uint32_t> dirty_pages_;
  absl::flat_hash_set<Chart*> dirty_charts_;  // Of several parts. They stay loaded until then.
  Totals saved_totals_;
};

}  // namespace gapless::store
