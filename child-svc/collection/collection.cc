#include "child-svc/collection/collection.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "child-svc/scrape/scrape_recorder.h"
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
      ended_(store, intake, options.data_directory / kSeriesFile),
      queue_({kMaxQueuedBytes, options.sync_interval},
             [this](std::span<const WriteQueue::Rows> all) { return Write(all); }) {
  scraper_.emplace(intake, static_cast<ScrapeOutlet&>(*this), options.ticks);
  roster_.emplace(options.ticks.interval, std::bind_front(&Scraper::SetTargets, &*scraper_));
  if (!options.proc_directory) return;
  Intake unobserved = intake;
  unobserved.observe = nullptr;
  const size_t collector =
      Enter({std::string(kHostJob), std::string(intake.child)}, /*is_awaited=*/true);
  host_.emplace(HostCollector::Options{*options.proc_directory, options.ticks,
                                       options.has_targets ? kFirstScrapeTime : Millis(0)},
                unobserved, exporters, SinkOf(collector, std::string(kHostOrigin)),
                [](const absl::Status& fault) {
                  LogWarn("host metrics are incomplete", {{"reason", fault}});
                });
}

Collection::~Collection() {
  roster_.reset();
  scraper_.reset();
  if (host_) host_->Stop();
}

RowSink Collection::AddCollector(std::string job, std::string instance, std::string origin) {
  return SinkOf(Enter({std::move(job), std::move(instance)}, /*is_awaited=*/false),
                std::move(origin));
}

void Collection::Start(ScrapePlan plan) {
  queue_.Wake();  // Ends the last run's series that the name or the filter now rules out.
  SetPlan(std::move(plan));
  if (host_) host_->Start();
}

size_t Collection::Enter(CollectorLabels labels, bool is_awaited) {
  const size_t collector = queue_.AddCollector(is_awaited);
  const MutexLock lock(mutex_);
  newcomers_.push_back({collector, std::move(labels)});
  return collector;
}

RowSink Collection::SinkOf(size_t collector, std::string origin) {
  origins_[collector] = std::move(origin);
  return [this, collector](const WriteBatch& row, RowWritten written) {
    queue_.AwaitRoomFor(collector);
    queue_.Push(collector, row, std::move(written));
  };
}

// The targets of jobs are spread over their interval, so no sync can wait for them.
size_t Collection::AddTarget(const TargetSettings& target) {
  return Enter(
      {std::string(target.LabelValue(kJobLabel)), std::string(target.LabelValue(kInstanceLabel)),
       target.job->honor_labels || !target.job->metric_relabel_rules.empty()},
      /*is_awaited=*/target.is_from_flag);
}

void Collection::NoteAllAdded() {
  const MutexLock lock(mutex_);
  if (!std::exchange(are_all_added_, true)) queue_.Wake();
}

void Collection::AddRow(size_t target, const WriteBatch& row, RowWritten written) {
  queue_.Push(target, row, std::move(written));
}

void Collection::RemoveTarget(size_t target, const WriteBatch& markers) {
  queue_.RemoveCollector(target, markers);
}

std::vector<absl::StatusOr<WriteResult>> Collection::Write(std::span<const WriteQueue::Rows> all) {
  AdmitNewcomers();
  const WriteBatch nothing;
  std::vector<SampleSink::Request> requests;
  requests.reserve(all.size());
  for (const WriteQueue::Rows& rows : all) {
    if (rows.is_last) {
      ended_.RemoveCollector(rows.collector, rows.batch);
    } else {
      ended_.Note(rows.collector, rows.batch);
    }
    const auto own = origins_.find(rows.collector);
    const std::string_view origin = own == origins_.end() ? kScrapeOrigin : own->second;
    requests.push_back({rows.is_last ? nothing : rows.batch, origin});
    if (origin == kHostOrigin) SaveExporter();
  }
  std::vector<absl::StatusOr<WriteResult>> results;
  if (!requests.empty()) {
    ended_.BeforeWrite();
    results = intake_.sink.WriteAll(requests);
  }
  ended_.AfterWrite();
  return results;
}

void Collection::AdmitNewcomers() {
  std::vector<Newcomer> newcomers;
  bool are_all_added = false;
  {
    const MutexLock lock(mutex_);
    newcomers.swap(newcomers_);
    are_all_added = are_all_added_;
  }
  for (auto& [collector, labels] : newcomers) ended_.AddCollector(collector, std::move(labels));
  if (are_all_added && !std::exchange(has_noted_all_added_, true)) ended_.NoteAllAdded();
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
