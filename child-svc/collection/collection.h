#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "child-svc/collection/ended_series.h"
#include "child-svc/collection/write_queue.h"
#include "child-svc/host/host_collector.h"
#include "child-svc/scrape/scraper.h"
#include "child-svc/scrape/target_roster.h"
#include "common/base/mutex.h"

namespace gapless::child {

// What a child collects by itself. Each scrape target is a "collector", and so are the host
// metrics. At each tick, a collector yields one row of samples.
class Collection final : private ScrapeOutlet {
 public:
  struct Options {
    std::filesystem::path data_directory;
    std::optional<std::string> proc_directory;  // Absent without host metrics.
    TickerOptions ticks;
    Millis sync_interval{0};
    bool has_targets = false;  // Whether the first plan may have any.
  };

  // Reads what the last run collected, so call this before the child accepts writes. All references
  // must outlive the result. `intake.observe` must pass each batch to `exporters`.
  static absl::StatusOr<std::unique_ptr<Collection>> Open(const Options& options,
                                                          store::Store& store, const Intake& intake,
                                                          LocalExporters& exporters);
  // Stores the rows that are still queued.
  ~Collection() override;

  // Call this before Start, for a collector that ticks by itself and filters its own rows. Its
  // series have this job and instance. No sync waits for it.
  RowSink AddCollector(std::string job, std::string instance, std::string origin);

  void Start(ScrapePlan plan);
  // After Start, one call at a time. A target that both plans have neither misses nor repeats a
  // scrape. The series of one that goes get stale markers.
  void SetPlan(ScrapePlan plan) { roster_->SetPlan(std::move(plan)); }

  // From any thread.
  std::vector<TargetStatus> targets() const { return scraper_->targets(); }
  std::vector<JobStatus> jobs() const { return roster_->jobs(); }
  const std::optional<HostCollector>& host() const { return host_; }

 private:
  struct Newcomer {
    size_t collector = 0;
    CollectorLabels labels;
  };

  Collection(const Options& options, store::Store& store, const Intake& intake,
             LocalExporters& exporters);

  size_t AddTarget(const TargetSettings& target) override;
  void NoteAllAdded() override;
  bool HasRoomFor(size_t target) override { return queue_.HasRoomFor(target); }
  void AddRow(size_t target, const WriteBatch& row, RowWritten written) override;
  void RemoveTarget(size_t target, const WriteBatch& markers) override;

  size_t Enter(CollectorLabels labels, bool is_awaited);
  RowSink SinkOf(size_t collector, std::string origin);
  std::vector<absl::StatusOr<WriteResult>> Write(std::span<const WriteQueue::Rows> all);
  void AdmitNewcomers();
  absl::Status RestoreExporter(store::Store& store);
  void SaveExporter();

  const Intake& intake_;
  LocalExporters& exporters_;
  const std::filesystem::path exporter_file_;
  // Of the collectors that are no targets. It does not change after Start.
  std::map<size_t, std::string> origins_;

  // The queue's thread, which may wait for the disk, takes these to `ended_`.
  Mutex mutex_;
  std::vector<Newcomer> newcomers_ ABSL_GUARDED_BY(mutex_);
  bool are_all_added_ ABSL_GUARDED_BY(mutex_) = false;

  // These belong to that thread.
  Labels saved_exporter_;
  EndedSeries ended_;
  bool has_noted_all_added_ = false;

  std::optional<HostCollector> host_;
  std::optional<Scraper> scraper_;
  std::optional<TargetRoster> roster_;
  WriteQueue queue_;  // Last, since its thread uses the other members.
};

}  // namespace gapless::child
