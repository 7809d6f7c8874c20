#include "parent-svc/forward/forwarder.h"

#include <xxhash.h>

#include <algorithm>
#include <ctime>

#include "absl/strings/str_format.h"
#include "common/admin/fields.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "common/rocks/rocks_disk.h"
#include "parent-svc/forward/refusals_file.h"
#include "parent-svc/forward/series_reader.h"
#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {
namespace {

constexpr Millis kWatchPause = std::chrono::seconds(1);
constexpr Millis kAuditPause{100};
constexpr Millis kSurveyPause{500};
// Receipts take at most a fifth of a core, and of the time of the store's lock.
constexpr int kTimePerAuditTime = 5;
// So many lanes of the queue send at once.
constexpr size_t kQueueWorkers = 4;
// Live rows wait while what is in flight is decoded, and a small block can hold very many samples.
constexpr size_t kRequestsInFlight = 16;
constexpr size_t kBackfillBytesInFlight = size_t{64} * 1024;

std::string UrlOf(const http::HttpEndpoint& endpoint, size_t rank) {
  return rank == 0 ? endpoint.Redacted() : absl::StrCat(endpoint.Redacted(), "#", rank + 1);
}

std::string IdOf(const std::string& url) {
  return absl::StrFormat("%016x", XXH3_64bits(url.data(), url.size()));
}

Instant::duration ThreadCpuTime() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

absl::StatusOr<std::unique_ptr<rocks::RocksDisk>> LockSmallDisk(
    const std::filesystem::path& directory) {
  return rocks::RocksDisk::Lock(
      directory, rocks::RocksOptionsFor(maintenance::kMinDiskCap, /*is_parent=*/false));
}

}  // namespace

Forwarder::Forwarder(const runtime::ServiceOptions& parent, store::Store& store,
                     runtime::Replicator& upstream, const ReceiverOptions& receiver, size_t rank)
    : receiver_(receiver),
      parent_name_(parent.name),
      url_(UrlOf(receiver.endpoint, rank)),
      directory_(std::filesystem::path(parent.data_directory) / "forward" / IdOf(url_)),
      options_{.kind = runtime::ServiceKind::kParent,
               .name = std::string(runtime::kForwardPrefix) + IdOf(url_),
               .retention = parent.retention},
      store_(store),
      upstream_(upstream),
      state_(url_) {
  replication::ReplicationConfig& config = options_.replication;
  config.buffer_bytes = replication::kMinBufferBytes;
  config.compression = false;
  config.catch_up = parent.replication.catch_up;
  config.backfill_bytes_in_flight = kBackfillBytesInFlight;
  config.max_requests_in_flight = kRequestsInFlight;
}

absl::StatusOr<std::unique_ptr<Forwarder>> Forwarder::Open(const runtime::ServiceOptions& parent,
                                                           runtime::StoreRunner& runner,
                                                           runtime::Replicator& upstream,
                                                           const ReceiverOptions& receiver,
                                                           size_t rank) {
  std::unique_ptr<Forwarder> forwarder(
      new Forwarder(parent, runner.store(), upstream, receiver, rank));
  absl::Status opened = forwarder->OpenLedger();
  if (absl::IsDataLoss(opened)) {
    // Without the ledger, the progress would pass over what was queued or set aside.
    LogWarn("a receiver's ledger is damaged, so it is sent everything again",
            {{"url", forwarder->url_}, {"reason", opened}});
    forwarder->disk_.reset();
    const std::filesystem::path damaged = forwarder->directory_.string() + ".damaged";
    RemoveTree(damaged);
    GAPLESS_RETURN_IF_ERROR(RenameSynced(forwarder->directory_, damaged));
    RemoveTree(damaged);
    opened = forwarder->OpenLedger();
  }
  GAPLESS_RETURN_IF_ERROR(opened);
  forwarder->options_.replication.destination = &forwarder->live_.emplace(forwarder->context());
  GAPLESS_ASSIGN_OR_RETURN(forwarder->runner_,
                           runtime::StoreRunner::Open(*forwarder->disk_, forwarder->options_));
  GAPLESS_RETURN_IF_ERROR(forwarder->OpenShare(parent, runner));
  forwarder->replicator_ = std::make_unique<runtime::Replicator>(
      *forwarder->runner_, forwarder->options_,
      [](replication::StreamId, const replication::Message&) {});
  return forwarder;
}

absl::Status Forwarder::OpenLedger() {
  GAPLESS_ASSIGN_OR_RETURN(disk_, LockSmallDisk(directory_));
  GAPLESS_ASSIGN_OR_RETURN(auto disk, LockSmallDisk(directory_ / "ledger"));
  GAPLESS_ASSIGN_OR_RETURN(
      ledger_, ReceiverLedger::Open(std::move(disk), options_.replication.catch_up, url_));
  loss_watch_.emplace(store_, *ledger_, subscriber_name());
  const std::filesystem::path refusals = directory_ / "refusals";
  if (ledger_->is_new()) {
    GAPLESS_RETURN_IF_ERROR(loss_watch_->IgnoreThePast());
    GAPLESS_RETURN_IF_ERROR(ImportRefusals(refusals, store_, *ledger_));
  }
  // On a full disk the parent still starts, and the status has the fault.
  if (ledger_->Save().ok()) RemoveTree(refusals);
  deletions_.emplace(store_, *ledger_, state_, refusals);
  return absl::OkStatus();
}

absl::Status Forwarder::OpenShare(const runtime::ServiceOptions& parent,
                                  runtime::StoreRunner& runner) {
  books_.emplace(store_, runner_->store(), *ledger_, metadata_, parent.replication,
                 [&runner] { return runner.housekeeper().limits().in_force.retention.longest(); });
  if (!parent.replication.has_siblings || receiver_.sends_all) return QueueUnconfirmed(*books_);
  identity_ = identity_source_.Get();
  share_ = std::make_unique<Share>(*books_, store_.stats().store_id, MonotonicNow());
  return absl::OkStatus();
}

Forwarder::~Forwarder() {
  if (live_) live_->Cancel();
  if (books_) books_->Cancel();
}

void Forwarder::Start() {
  stream_ = replicator_->ReceiveFrom(upstream_);
  for (size_t i = 0; i < kQueueWorkers; ++i) {
    workers_.push_back(std::make_unique<QueueWorker>(context(), [this] { WakeProtocol(); }));
  }
  retries_.emplace(context());
  watcher_.emplace(kWatchPause, [this] {
    // Either store ends the stream when it has to reopen itself.
    if (stream_->is_closed()) stream_ = replicator_->ReceiveFrom(upstream_);
    if (share_) identity_ = identity_source_.Get();
    // Their failures show in the stores' or the ledger's stats.
    loss_watch_->Tick(share_.get()).IgnoreError();
    deletions_->Tick(runner_->store()).IgnoreError();
  });
  if (share_) auditor_.emplace(kAuditPause, [this] { Audit(); });
}

void Forwarder::Audit() {
  if (const Instant now = MonotonicNow(); now >= next_survey_) {
    share_->Survey(now).IgnoreError();
    next_survey_ = now + kSurveyPause;
  }
  const Instant began = MonotonicNow();
  if (began < next_audit_) return;
  const Instant::duration used = ThreadCpuTime();
  while (share_->Audit(MonotonicNow()) && MonotonicNow() < began + kSurveyPause) continue;
  next_audit_ = began + kTimePerAuditTime * (ThreadCpuTime() - used);
}

void Forwarder::AwaitLiveRows(Instant deadline) {
  replicator_->Post([](replication::Node& /*node*/) { return absl::OkStatus(); })
      .wait_until(deadline);
}

// Once woken, the protocol asks for more of the past, and tells the parent's store what to keep.
// While a receiver is down the protocol's thread stands still, and the wake-ups must not pile up.
void Forwarder::WakeProtocol() {
  if (is_waking_.exchange(true)) return;
  replicator_->Post([this](replication::Node& /*node*/) {
    is_waking_ = false;
    return absl::OkStatus();
  });
}

absl::StatusOr<uint64_t> Forwarder::Resend(const query::Query& query) {
  std::vector<std::pair<SeriesKey, TimeRange>> chosen;
  GAPLESS_RETURN_IF_ERROR(admin::CheckChild(store_, query.child));
  GAPLESS_RETURN_IF_ERROR(
      store::ForEachPart(store_, query.PartsWithSamples(), [&](const store::Part& part) {
        const TimeRange range = query.range.Intersect(part.held());
        const DimensionMask mask = range.empty() ? 0 : query.Choose(query.child, part);
        if (mask != 0) metadata_.Note(part.chart());
        for (size_t i = 0; i < part.dimensions().size(); ++i) {
          if ((mask & MaskOf(i)) == 0) continue;
          const SeriesName name{part.chart().labels, part.dimensions()[i].labels};
          chosen.emplace_back(SeriesKey{query.child, name}, range);
        }
      }));
  for (const auto& [series, range] : chosen)
    ledger_->Enqueue(series, {.range = range, .is_pinned = true});
  GAPLESS_RETURN_IF_ERROR(ledger_->Save());
  WakeProtocol();
  LogInfo("resend asked for", {{"url", url_}, {"child", query.child}, {"series", chosen.size()}});
  return chosen.size();
}

absl::StatusOr<uint64_t> Forwarder::SkipSetAside(const query::Query& query) {
  GAPLESS_RETURN_IF_ERROR(admin::CheckChild(store_, query.child));
  uint64_t samples = 0;
  for (const SeriesKey& series : ledger_->SeriesOf(query.child)) {
    if (!Chooses(query, series)) continue;
    samples += ledger_->Close(series, query.range, Span::State::kSkipped, "");
  }
  GAPLESS_RETURN_IF_ERROR(ledger_->Save());
  LogInfo("samples that were set aside are skipped",
          {{"url", url_}, {"child", query.child}, {"samples", samples}});
  return samples;
}

bool Chooses(const query::Query& query, const SeriesKey& series) {
  if (!query.MatchesChild(series.child)) return false;
  if (query.selectors.empty() || series.name.chart.empty()) return true;
  return std::ranges::any_of(query.selectors, [&](const Selector& selector) {
    return selector.MatchesChild(series.child) && selector.MatchesChart(series.name.chart) &&
           selector.MatchesDimension(series.name.dimension);
  });
}

}  // namespace gapless::forward
