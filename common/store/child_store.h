#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "common/codec/frame.h"
#include "common/store/catalog/active_series.h"
#include "common/store/catalog/catalog.h"
#include "common/store/catalog/series_budget.h"
#include "common/store/change_feed.h"
#include "common/store/child_state.h"
#include "common/store/format/keys.h"
#include "common/store/samples/blocks.h"
#include "common/store/samples/head.h"
#include "common/store/store_state.h"

namespace gapless {

// The entries of Part::changed. Past it they are joined, and a peer may fetch more than it missed.
inline constexpr size_t kMaxChangedSpans = 8;

// One pass over a child's parts that seals all that was logged up to `revision`.
struct SealPass {
  Revision revision{};
  PartId next{};
};

// The rows of one child that are logged and not yet sealed.
struct Log {
  FrameEncoder encoder;
  std::optional<SealPass> pass;
  size_t records = 0;  // Since the last pass began.
  size_t passes = 0;
  // Appended in this commit. Sealing keeps pace with it.
  size_t fresh_samples = 0;
};

// Everything that a store has of one child, and the bookkeeping of changes to it: which revision
// each belongs to, who hears of it, and what must be saved. Use it only within a WriteTxn. Edits
// show in memory at once, and the store reloads itself if their commit fails.
class ChildStore {
 public:
  ChildStore(StoreState& store_state, ChildId id, ChildState state);

  ChildId id() const { return id_; }
  const std::string& name() const { return state_.name; }
  StoreState& store_state() const { return store_state_; }
  const Catalog& catalog() const { return catalog_; }
  Catalog& catalog() { return catalog_; }
  Head& head() { return head_; }
  const Head& head() const { return head_; }
  Log& log() { return log_; }
  SeriesBudget& budget() { return budget_; }
  ActiveSeries& active_series() { return active_series_; }
  const ActiveSeries& active_series() const { return active_series_; }
  PartBlocks blocks(Part& part) const { return {store_state_.buffer, id_, part}; }

  // Contains the extent of every part.
  TimeRange extent() const { return extent_; }
  Revision last_change() const { return last_change_; }
  // The parts with something pending, and their pending spans added up.
  const absl::flat_hash_set<Part*>& pending_parts() const { return pending_parts_; }
  // The same in order of id, as a copy that edits leave alone.
  std::vector<Part*> PendingParts() const;
  double pending_millis() const { return pending_parts_.empty() ? 0 : pending_millis_; }

  const ChildState& state() const { return state_; }
  ChildState& EditState();
  const Progress& progress() const { return progress_; }
  Progress& EditProgress();

  Part& AddPart(const Labels& labels, uint32_t number);
  // Adds a series that `chart` lacks, to `preferred` if that has room.
  SeriesRef AddSeries(const Labels& chart, const Labels& dimension, Part* preferred = nullptr);
  void Describe(Chart& chart, const Metadata& metadata);
  // Removes a part that has no samples left, and records its extent as dropped.
  void DropPart(Part& part, GapReason reason);
  // Removes every part and all data.
  void Clear();
  uint64_t clears() const { return clears_; }

  // Records that `range` of a part has changed other than by an append, and extends the part.
  void Touch(Part& part, TimeRange range);
  // Runs `edit(Ledger&)`, which may change `range` only. Returns whether it changed anything.
  template <typename Edit>
  bool EditLedger(Part& part, TimeRange range, Edit edit) {
    Ledger ledger = part.ledger();
    edit(ledger);
    if (ledger == part.ledger()) return false;
    SetLedger(part, std::move(ledger));
    Touch(part, range);
    return true;
  }
  // For changes that readers of this store need not hear of.
  void SetLedger(Part& part, Ledger ledger);
  void SaveState(Part& part);
  // Records the loss of parts that the source dropped before it announced them.
  void AddDroppedAtSource(TimeRange range, GapReason reason);

  // Ends the revision that the edits since the last call share.
  void EndRevision();
  // Starts a revision of its own for an append, which then calls Publish.
  Revision BeginAppend();
  void Publish(Change change, Time earliest);
  // Brings the extent and the marks up to date with a write at `revision`.
  void NoteWrite(Part& part, TimeRange range, Revision revision);
  static void MarkChanged(Part& part, TimeRange range, Revision revision);
  // The log has gained a record with samples in `range`, or has shed those up to `revision`.
  void NoteLogged(TimeRange range, Revision revision);
  void NoteLogSealed(Revision revision);
  // Counts a part that was read from the disk.
  void Restore(Part& part);
  void RestoreProgress(const Progress& progress) { progress_ = progress; }

  // An operator has changed what is wanted. A receiver plans afresh when the count moves.
  void Replan() { ++replans_; }
  uint64_t replans() const { return replans_; }

  // Changes go to the feed for as long as the caller keeps it.
  std::shared_ptr<ChangeFeed> Follow();
  bool is_followed() const { return !feeds_.empty(); }
  // A reader says that at `complete_revision` it lacked nothing up to `complete_until`.
  void NoteSubscriber(std::string_view name, Revision complete_revision, Time complete_until,
                      double completion);

  // Stages every record that has changed.
  void Save();

 private:
  Revision OpenRevision();
  void MarkEdited();
  void SaveDefinition(Part& part);
  void AddDropped(TimeRange range, Dropped dropped);

  StoreState& store_state_;
  const ChildId id_;
  ChildState state_;
  Progress progress_;
  Catalog catalog_;
  Head head_;
  Log log_;
  SeriesBudget budget_;
  ActiveSeries active_series_;

  TimeRange extent_;
  Revision last_change_{};
  absl::flat_hash_set<Part*> pending_parts_;
  double pending_millis_ = 0;

  std::optional<Change> open_;
  Time open_earliest_;
  std::vector<std::weak_ptr<ChangeFeed>> feeds_;
  // The earliest time that each of the latest revisions wrote, for NoteReader.
  std::deque<std::pair<Revision, Time>> recent_writes_;
  Revision recent_since_{};

  uint64_t replans_ = 0;
  uint64_t clears_ = 0;
  bool is_edited_ = false;
  bool state_is_unsaved_ = false;
  bool progress_is_unsaved_ = false;
  std::vector<PartId> unsaved_parts_;
};

}  // namespace gapless
