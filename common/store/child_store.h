#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/write_batch.h"
#include "common/store/catalog/active_series.h"
#include "common/store/catalog/catalog.h"
#include "common/store/catalog/series_budget.h"
#include "common/store/changes/change_tracker.h"
#include "common/store/changes/replica_state.h"
#include "common/store/part_cache.h"
#include "common/store/samples/append.h"
#include "common/store/samples/block_table.h"
#include "common/store/samples/erase.h"
#include "common/store/samples/evict.h"
#include "common/store/samples/head.h"
#include "common/store/samples/read.h"
#include "common/store/samples/seal_table.h"

namespace gapless::store {

class AppendSummary;
struct Contents;

// Everything that a store has of one child. A ReadView gives it constant, and only a WriteTxn lets
// it be edited. Edits show in memory at once, and the store reloads itself if their commit fails.
// So after an edit that returns an error, abandon the transaction.
class ChildStore final : private Catalog::Owner {
 public:
  ChildStore(Contents& contents, ChildId id, ChildState state);
  ChildStore(const ChildStore&) = delete;
  ChildStore& operator=(const ChildStore&) = delete;
  ~ChildStore() override;

  // Reading.

  ChildId id() const { return id_; }
  const std::string& name() const { return state_.name; }
  const StoreState& store_state() const { return store_state_; }
  const ChildState& state() const { return state_; }
  const Catalog& catalog() const { return catalog_; }
  const Head& head() const { return head_; }
  const Log& log() const { return log_; }
  const BlockTable& blocks() const { return blocks_; }
  const SealTable& seals() const { return seals_; }
  const SeriesBudget& budget() const { return budget_; }
  const ActiveSeries& active_series() const { return active_series_; }
  const ReplicaState& replica() const { return replica_; }

  // Contains the extent of every part.
  TimeRange extent() const { return changes_.extent(); }
  Revision last_change() const { return changes_.last_change(); }
  // By the child's own clock, which its samples carry.
  Time Now() const { return store_state_.retention_time + clock_skew_; }

  // Contains what the upstream holds back. It is empty without a deferral.
  TimeRange DeferredSpan() const;
  // Contains what is yet to come from siblings, and has no part here to be listed in.
  TimeRange AwaitedSpan() const;

  // Reads from the start of `range` with the lock held, and sees this transaction's edits. The
  // slice ends just before the first data that it leaves out, so it may run past `range`, but never
  // past `limit`. Queries read from a Snapshot instead.
  absl::StatusOr<PartSlice> Read(const Part& part, TimeRange range, Time limit,
                                 const ReadBudget& budget = {}) const;

  // The queue gets every event but kReloaded, for as long as the caller keeps it. The end of
  // this object counts as kCleared.
  std::shared_ptr<EventQueue> Watch() const { return watchers_.Add(); }
  // Likewise for each change to the parts.
  std::shared_ptr<ChangeFeed> Follow() { return changes_.Follow(); }

  // Writing samples.

  // Stores the samples of `batch`, creating series as needed.
  absl::StatusOr<WriteResult> Ingest(const WriteBatch& batch, const IngestPolicy& policy);
  // Logs the samples that the store lacks and that are not deleted, as one revision. Their parts
  // are loaded, and their times lie in kAllTime. Of two for one series and time, the first wins.
  absl::StatusOr<AppendResult> Append(std::span<const Sample> samples,
                                      const AppendOptions& options);
  // For samples that are not live.
  absl::StatusOr<AppendResult> Append(const SampleList& list) {
    return Append(list.samples, {.payloads = list.payloads});
  }
  // Stores a valid block of `part`'s dimensions: as it is, unless the part has samples in its
  // range.
  absl::StatusOr<AppendResult> AppendBlock(Part& part, codec::Block block);

  // For a sample that passes through, and is not stored.
  void NoteActive(Series series, Point point) {
    active_series_.Note(*series.part, series.dimension, point);
  }

  // Moves about `samples` samples from the head into blocks, or fewer if they are large. It goes on
  // with the seal pass, or begins one, and returns whether the pass has ended.
  absl::StatusOr<bool> Seal(size_t samples);
  // The head is large enough for good blocks, or takes too much memory.
  bool SealIsDue() const;

  // Removes samples up to the cutoff, and records each span in its part's ledger, for `reason`:
  // kExpired or kEvicted. One call takes some milliseconds, so repeat it with its last result until
  // it is done.
  absl::StatusOr<Eviction> Evict(const Cutoff& cutoff, GapReason reason, EvictionLimits limits = {},
                                 Eviction last = {});
  // Removes a part that has no samples left, and records its extent as dropped.
  void DropPart(Part& part, GapReason reason);
  // Removes every part and all data.
  void Clear();

  // Deleting.

  // Takes in what is new of `more`, as far as the limits allow, and returns whether anything was.
  // From now on no write stores a sample that is deleted.
  bool Decide(const Decisions& more);
  // What the deletions that overlap `range` take of the part.
  std::vector<DeletedSeries> DeletedOf(const Part& part, TimeRange range) const;
  // Removes the part's deleted samples, and then the labels of the series that have none left, and
  // perhaps the part. One call takes some milliseconds. For `keeps_samples`, see Eraser.
  absl::StatusOr<Erased> Erase(Part& part, bool keeps_samples);
  // The parts from this one on are to be erased.
  void EraseAgain(PartId from);

  // The seals of days. They have nothing to do with Seal above, which makes blocks.

  // Ignores a seal that is outdated.
  absl::Status PutSeal(const gapless::Seal& seal);
  void RemoveSealsUntil(Time time);
  // The samples of `range` have changed, so any seal of it must be made anew.
  void NoteUnsealed(TimeRange range);
  // These add to ChildState::flawed and ChildState::closed.
  void NoteFlawed(TimeRange range);
  void NoteClosed(TimeRange range);
  // Takes `wrong` out of the part, and stores `right`. It is for samples that a seal has proved
  // wrong, and is the only way in which a stored sample changes.
  absl::Status Correct(Part& part, std::span<const Sample> wrong, std::span<const Sample> right);

  // Defining series.

  // `chart` is what the catalog has for `labels`, or null.
  Part& AddPart(const Labels& labels, const Chart* chart, uint32_t number,
                ValueKind kind = ValueKind::kFloat);
  // Adds a series that `chart` lacks, to `preferred` if that has room, and otherwise to a part with
  // the same priority. With `active_at`, the series counts as active then, though it has no samples
  // yet.
  absl::StatusOr<Series> AddSeries(const Chart& chart, const Labels& dimension, Part& preferred,
                                   std::optional<Time> active_at = {});
  // `chart` is what the catalog has for `name`, or null.
  absl::StatusOr<Series> AddSeries(const SeriesName& name, const Chart* chart, bool is_priority);
  absl::StatusOr<Series> FindOrAddSeries(const SeriesName& name);
  void SetPriority(Part& part, bool is_priority);
  absl::Status Describe(const Chart& chart, const Metadata& metadata);
  // Catalog::Index.
  void Index(PartId id, size_t limit = SIZE_MAX);

  // Recording gaps.

  // Runs `edit(Ledger&)`, which may change `range` only, and tells subscribers if it did.
  template <typename Edit>
  bool EditLedger(Part& part, TimeRange range, Edit edit) {
    Ledger ledger = part.ledger();
    edit(ledger);
    if (ledger == part.ledger()) return false;
    SetLedger(part, std::move(ledger));
    Touch(part, range);
    return true;
  }
  // For a change that subscribers need not hear of.
  void SetLedger(Part& part, Ledger ledger) { changes_.SetLedger(part, std::move(ledger)); }
  // Extends the part to `range`, and has subscribers fetch that span again.
  void Touch(Part& part, TimeRange range) { changes_.Touch(part, range); }
  // Adds to the part's thinning, or replaces it.
  void NoteThinned(Part& part, Thinning more);
  void SetThinning(Part& part, Thinning thinning);
  // Records a loss of which no part is known.
  void AddNamelessLoss(TimeRange range, GapReason reason);

  // The state of replication.

  ChildState& EditState();
  ReplicaState& replica() { return replica_; }
  // Ends the binding of every part, at no cost for those that are not loaded.
  void UnbindAll();
  // The copy may lack what its siblings' marks say that it has.
  void DoubtSiblingMarks();
  // The child's clock is this far ahead of ours. It is no edit.
  void SetClockSkew(Millis skew) { clock_skew_ = skew; }
  SubscriberTable& subscribers() { return subscribers_; }
  // Tells the child's receiver kReplan or kRecall.
  void Post(Event event) { watchers_.Push(event); }

 private:
  friend struct Contents;
  friend class Loader;
  friend class PartCache;
  friend class Rebuilder;
  friend class Repairer;
  class Appender;
  class Evictor;
  class SeriesResolver;

  absl::StatusOr<Part*> FindRoom(const Chart& chart, const Labels& dimension, bool is_priority);
  // The series that has a stand-in for `dimension`, with its labels back.
  absl::StatusOr<std::optional<Series>> Revive(const Chart& chart, const Labels& dimension);
  void RemovePart(Part& part);
  absl::Status EraseSamples(Part& part, std::span<const DeletedSeries> deleted, Erased& erased);
  void AddDropped(TimeRange range, Dropped dropped);
  // An append and its replay from the log both end here, so they leave the same state. Returns a
  // range that contains all of the samples.
  TimeRange Apply(AppendSummary& summary, bool streamed);
  void NoteDefined(Part& part);

  absl::StatusOr<SavedPartState> ReadState(PartId id) const override;
  void NoteLoaded(Part& part, Revision defined, SavedPartState saved) override;
  void Unload(Part& part);
  void LoadProgress(const Progress& progress) { replica_.Load(progress); }

  absl::Status SealPart(Part& part);
  // Does nothing while a pass is under way, or when the log is empty.
  void BeginSealPass();
  absl::Status ContinueSealPass(size_t samples);
  // Each commit seals a little for the children that it wrote to.
  absl::Status SealAlongside();

  // Stages every record that has changed.
  absl::Status Save();

  StoreState& store_state_;
  PendingCommit& commit_;
  PartCache& cache_;
  const ChildId id_;
  ChildState state_;
  DirtySet dirty_;
  Catalog catalog_;
  Head head_;
  Log log_;
  BlockTable blocks_;
  SealTable seals_;
  SeriesBudget budget_;
  ActiveSeries active_series_;
  SubscriberTable subscribers_;
  ChangeTracker changes_;
  ReplicaState replica_;
  Millis clock_skew_{0};
  mutable Listeners<EventQueue> watchers_;
};

using ChildStores = std::map<std::string, ChildStore, std::less<>>;

}  // namespace gapless::store
