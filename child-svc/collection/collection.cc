#include "child-svc/collection/collection.h"

#include <algorithm>
#include <utility>

#include "common/base/log.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/synced_file.h"

namespace gapless::child {
namespace {

constexpr const char* kSeriesFile = "collected-series";
constexpr const char* kExporterFile = "local-exporter";
// About 1.4 million samples: eleven minutes of 2,000 series at one second.
constexpr size_t kMaxQueuedBytes = 32 * kMiB;
// How long the first host metrics are held back, in case a scrape target turns out to be this
// machine's node_exporter, which supplies the same metrics.
constexpr Millis kFirstScrapeTime = std::chrono::seconds(2);

std::vector<CollectorLabels> LabelsOfCollectors(const Collection::Options& options,
                                                std::string_view child) {
  std::vector<CollectorLabels> all;
  all.reserve(options.targets.size() + 1);
  for (const ScrapeTarget& target : options.targets) {
    all.push_back({target.job, target.instance, target.honor_labels});
  }
  if (options.proc_directory) all.push_back({std::string(kHostJob), std::string(child)});
  return all;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Collection>> Collection::Open(const Options& options,
                                                             store::Store& store,
                                                             const Intake& intake,
                                                             LocalExporters& exporters) {
  std::unique_ptr<Collection> collection(new Collection(options, store, intake, exporters));
  GAPLESS_RETURN_IF_ERROR(collection->ended_.Load(options.ticks.wall_clock()));
  GAPLESS_RETURN_IF_ERROR(collection->RestoreExporter(store));
  return collection;
}

Collection::Collection(const Options& options, store::Store& store, const Intake& intake,
                       LocalExporters& exporters)
    : intake_(intake),
      exporters_(exporters),
      exporter_file_(options.data_directory / kExporterFile),
      ended_(store, intake, LabelsOfCollectors(options, intake.child),
             options.data_directory / kSeriesFile),
      queue_({options.targets.size() + (options.proc_directory ? 1 : 0), kMaxQueuedBytes,
              options.sync_interval},
             [this](std::span<const WriteQueue::Rows> all) { return Write(all); }) {
  for (const ScrapeTarget& target : options.targets) {
    scrapers_.emplace_back(target, intake, SinkOf(scrapers_.size()), options.ticks);
  }
  if (!options.proc_directory) return;
  Intake unobserved = intake;
  unobserved.observe = nullptr;
  host_.emplace(HostCollector::Options{*options.proc_directory, options.ticks,
                                       scrapers_.empty() ? Millis(0) : kFirstScrapeTime},
                unobserved, exporters, SinkOf(scrapers_.size()), [](const absl::Status& fault) {
                  LogWarn("host metrics are incomplete", {{"reason", fault}});
                });
}

Collection::~Collection() {
  for (Scraper& scraper : scrapers_) scraper.Stop();
  if (host_) host_->Stop();
}

void Collection::Start() {
  ended_.AfterWrite();  // Ends the last run's series whose collector is no longer configured.
  for (Scraper& scraper : scrapers_) scraper.Start();
  if (host_) host_->Start();
}

RowSink Collection::SinkOf(size_t collector) {
  return [this, collector](const WriteBatch& row, RowWritten written) {
    queue_.Push(collector, row, std::move(written));
  };
}

std::vector<absl::StatusOr<WriteResult>> Collection::Write(std::span<const WriteQueue::Rows> all) {
  std::vector<SampleSink::Request> requests;
  requests.reserve(all.size());
  for (const WriteQueue::Rows& rows : all) {
    ended_.Note(rows.collector, rows.batch);
    const bool is_host = rows.collector == scrapers_.size();
    requests.push_back({rows.batch, is_host ? kHostOrigin : kScrapeOrigin});
    if (is_host) SaveExporter();
  }
  ended_.BeforeWrite();
  std::vector<absl::StatusOr<WriteResult>> results = intake_.sink.WriteAll(requests);
  ended_.AfterWrite();
  return results;
}

// Recalls which node_exporter the last run found to be this machine's. Otherwise the child would
// store the host metrics twice after each start, until it recognised the exporter again.
absl::Status Collection::RestoreExporter(store::Store& store) {
  const auto packed = ReadFile(exporter_file_, kExporterFile, 2 * kMaxLabelBytes);
  saved_exporter_ = Labels::FromPacked(packed.value_or("")).value_or(Labels());
  if (!host_ || saved_exporter_.empty()) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  const store::ChildStore* child = view.Find(intake_.child);
  if (child == nullptr) return absl::OkStatus();
  exporters_.Restore(saved_exporter_, [&](const Labels& labels) {
    // What cannot be read counts as long ended.
    const store::Catalog& catalog = child->catalog();
    Time newest;
    const store::Chart* chart = catalog.FindChart(labels).value_or(nullptr);
    for (const PartId id : chart == nullptr ? std::vector<PartId>() : chart->PartIds()) {
      const store::Part* part = catalog.Find(id).value_or(nullptr);
      if (part != nullptr) newest = std::max(newest, part->extent().before);
    }
    return newest;
  });
  return absl::OkStatus();
}

void Collection::SaveExporter() {
  Labels exporter = exporters_.supplied().exporter;
  if (exporter == saved_exporter_) return;
  // After a failure, the next row tries again.
  if (ReplaceSynced(exporter_file_, exporter_file_.string() + ".tmp", exporter.packed()).ok()) {
    saved_exporter_ = std::move(exporter);
  }
}

}  // namespace gapless::child
