#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "child-svc/collection/ended_series.h"
#include "child-svc/collection/write_queue.h"
#include "child-svc/host/host_collector.h"
#include "child-svc/scrape/scraper.h"

namespace gapless::child {

// What a child collects by itself. Each scrape target is a "collector", and so are the host
// metrics. At each tick, a collector yields one row of samples.
class Collection {
 public:
  struct Options {
    std::filesystem::path data_directory;
    std::span<const ScrapeTarget> targets;
    std::optional<std::string> proc_directory;  // Absent without host metrics.
    TickerOptions ticks;
    Millis sync_interval{0};
  };

  // Reads what the last run collected, so call this before the child accepts writes. The targets
  // and all references must outlive the result. `intake.observe` must pass each batch to
  // `exporters`.
  static absl::StatusOr<std::unique_ptr<Collection>> Open(const Options& options,
                                                          store::Store& store, const Intake& intake,
                                                          LocalExporters& exporters);
  // Stores the rows that are still queued.
  ~Collection();

  void Start();

  const std::deque<Scraper>& scrapers() const { return scrapers_; }
  const std::optional<HostCollector>& host() const { return host_; }

 private:
  Collection(const Options& options, store::Store& store, const Intake& intake,
             LocalExporters& exporters);

  // Collectors are numbered: the scrapers in order, and then the host.
  RowSink SinkOf(size_t collector);
  std::vector<absl::StatusOr<WriteResult>> Write(std::span<const WriteQueue::Rows> all);
  absl::Status RestoreExporter(store::Store& store);
  void SaveExporter();

  const Intake& intake_;
  LocalExporters& exporters_;
  const std::filesystem::path exporter_file_;
  Labels saved_exporter_;
  EndedSeries ended_;
  std::deque<Scraper> scrapers_;
  std::optional<HostCollector> host_;
  WriteQueue queue_;  // Last, since its thread uses the other members.
};

}  // namespace gapless::child
