#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/replication/destination.h"
#include "parent-svc/forward/ledger_file.h"
#include "parent-svc/forward/series_ledger.h"
#include "parent-svc/forward/series_run.h"

namespace gapless::forward {

// What one receiver lacks, by series and span, of the samples that forwarding has come to: those
// that are queued, set aside, skipped or lost. It has no samples, which stay in the parent's store.
// Edits are durable once Save returns. Safe from any thread.
class ReceiverLedger {
 public:
  struct Lane {
    std::string child;
    Queue queue{};

    friend auto operator<=>(const Lane&, const Lane&) = default;
  };

  struct Claim {
    SeriesKey series;
    Span span;
    std::optional<Span> refused_before;
  };

  struct Turn {
    Lane lane;
    std::vector<Claim> claims;
  };

  struct Retry {
    SeriesKey series;
    std::vector<Span> spans;
    size_t tries = 0;           // Since the start.
    size_t refused_series = 0;  // In the whole ledger.
  };

  struct ChildStats {
    store::v1::ForwardChild counts;
    size_t queued_series = 0;
    uint64_t set_aside_samples = 0;
  };

  struct Stats {
    std::vector<ChildStats> children;
    store::v1::ForwardTotals totals;  // With those of `children`.
    absl::Status fault;               // Why Save fails.
  };

  // Returns whether to go on.
  using Visitor = absl::FunctionRef<bool(const SeriesKey&, const SeriesLedger&)>;

  // DataLoss for damage. `url` is for the log.
  static absl::StatusOr<std::unique_ptr<ReceiverLedger>> Open(std::unique_ptr<tables::Disk> disk,
                                                              replication::CatchUp order,
                                                              std::string url);

  // It had never been saved when it was opened.
  bool is_new() const { return is_new_; }
  absl::Status Save();
  // Likewise, and leaves no trace in the files of what is gone. Slow.
  absl::Status SaveAndReclaim();

  Stats stats() const;
  bool has_fault() const;
  // The start of the child's earliest span that is queued or being sent, or the end of time.
  Time QueuedAfter(std::string_view name) const;
  replication::Destination::Queue QueueOf(std::string_view name) const;
  std::vector<SeriesKey> SeriesOf(const std::string& child) const;
  // Both hold the ledger's lock. The first goes in order of series, and the second of next retry.
  void Visit(const SeriesKey& from, Visitor visit) const;
  void VisitRefused(Visitor visit) const;

  void Enqueue(const SeriesKey& series, Span span);
  // Records the live rows of `run` in the ledger if they must not be sent now. Returns the state
  // that they then got.
  std::optional<Span::State> Divert(const SeriesRun& run);
  // Adds what the receiver lacks after a delivery that was not claimed. A span that has no `since`
  // and is not queued counts as a new refusal or loss.
  void Add(const SeriesKey& series, std::vector<Span> spans);

  // Waits for the next lane with something queued, and claims the earliest spans of it. The caller
  // settles each claim, and then ends the turn. Empty at a stop.
  std::optional<Turn> NextTurn(const std::stop_token& stop);
  void Settle(const SeriesKey& series, std::vector<Span> spans);
  void EndTurn(const Lane& lane);
  // No lane of a paused child gets a turn. It is not stored.
  void SetPaused(const std::string& child, bool is_paused);

  // The series whose retry is the most overdue. Its next one is then planned.
  std::optional<Retry> NextRetry(Instant now);
  void Release(const SeriesKey& series, std::optional<Time> taken);

  // Moves what is open in `range` to the state skipped or lost. Returns the samples in it.
  uint64_t Close(const SeriesKey& series, TimeRange range, Span::State state,
                 const std::string& reason);

  // As SeriesLedger's.
  void Erase(const SeriesKey& series, TimeRange range);
  void DropIf(const SeriesKey& series, absl::FunctionRef<bool(const Span&)> is_chosen);

  void EditChild(const std::string& child, absl::FunctionRef<void(store::v1::ForwardChild&)> edit);
  // Counts refusals that belong to no child.
  void AddRefusedEarlier(uint64_t samples);
  // Forgets a child, but for its share of the totals.
  void DropChild(const std::string& child);
  // Drops the spans that were skipped or lost before `time`.
  void Prune(Time time);

 private:
  struct Entry {
    uint64_t id = 0;
    SeriesLedger ledger;
    SeriesLedger::Summary indexed;  // As the indexes and the sums have it.
    Instant retry_at;
    size_t tries = 0;
  };
  using Entries = std::map<SeriesKey, Entry>;

  struct Child {
    uint64_t id = 0;
    ChildStats stats;
    uint64_t backlog_samples = 0;
    // By Queue, and then by the start of the span and the entry's id.
    std::array<std::map<std::pair<Time, uint64_t>, Entries::iterator>, kQueues> queues;
    std::multiset<Time> needs_after;
    std::multiset<Time> queued_after;
  };

  ReceiverLedger(std::unique_ptr<tables::Disk> disk, replication::CatchUp order, std::string url)
      : order_(order), url_(std::move(url)), file_(std::move(disk)) {}

  absl::Status Restore(uint64_t id, const Record& record);
  LedgerFile::Changes DrainChanges();
  Child& ChildOf(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  store::v1::ForwardChild& EditCounts(const std::string& name)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Entries::iterator FindOrAdd(const SeriesKey& series) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Keeps the indexes and the sums true. It may erase the entry.
  void Edit(Entries::iterator entry, absl::FunctionRef<void(Entry&)> edit, bool is_stored = true)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Index(Entries::iterator it) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Unindex(Entries::iterator it) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RecordSpans(const std::string& child, Entry& entry, std::vector<Span> spans)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CountRefusal(const std::string& child, uint64_t samples)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CountLoss(const std::string& child, const std::string& reason)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const replication::CatchUp order_;
  const std::string url_;
  bool is_new_ = true;

  Mutex save_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  LedgerFile file_ ABSL_GUARDED_BY(save_mutex_);
  LedgerFile::Changes unwritten_ ABSL_GUARDED_BY(save_mutex_);

  mutable Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Child, std::less<>> children_ ABSL_GUARDED_BY(mutex_);
  store::v1::ForwardTotals dropped_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_id_ ABSL_GUARDED_BY(mutex_) = 0;  // The totals have the id 0.
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);

  // What Save is yet to write, by id. An entry or a child that is gone by then is deleted.
  std::map<uint64_t, SeriesKey> unsaved_entries_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, std::string> unsaved_children_ ABSL_GUARDED_BY(mutex_);
  bool has_unsaved_totals_ ABSL_GUARDED_BY(mutex_) = false;

  std::map<std::pair<Instant, uint64_t>, Entries::iterator> retries_ ABSL_GUARDED_BY(mutex_);
  std::set<Lane> active_lanes_ ABSL_GUARDED_BY(mutex_);  // Those that wait for a turn, or have one.
  std::deque<Lane> waiting_lanes_ ABSL_GUARDED_BY(mutex_);
  // The paused children, with those of their lanes whose turn has come.
  std::map<std::string, std::vector<Lane>> paused_ ABSL_GUARDED_BY(mutex_);
  CondVar lane_waits_;
};

}  // namespace gapless::forward
