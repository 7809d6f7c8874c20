#include "child-svc/store_sink.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::child {
namespace {

// Samples up to this old are sent to parents as live rows. It allows for a slow scrape, and for a
// remote writer's batching.
constexpr Millis kLiveAge = std::chrono::minutes(1);
// Until its commit is flushed, a new series takes more memory in records than it will in the
// catalog. So no further batch joins a commit that has this many, as when all targets start.
constexpr size_t kNewSeriesPerCommit = 4096;

store::IngestPolicy PolicyFor(const store::StoreState& store_state,
                              const runtime::ServiceOptions& options, const Retention& retention) {
  const Time now = WallNow();
  // A timestamp that was sent in seconds by mistake reads as a time in 1970, which a long retention
  // would accept, so such times are refused. The exception is a machine without a real-time clock,
  // which boots in 1970 and must still store its own rows.
  const Time plausible =
      now < kLooksLikeSecondsBefore ? kAllTime.after : kLooksLikeSecondsBefore - Millis(1);
  return {.accepted = {plausible, now + kMaxTimeAhead},
          .retention = retention,
          // A wall clock that has jumped ahead would make every sample look expired.
          .retention_time = std::min(now, store_state.retention_time),
          .live_after = now - kLiveAge,
          .max_active_series = options.max_series,
          .now = MonotonicNow()};
}

}  // namespace

absl::StatusOr<WriteResult> StoreSink::Write(const WriteBatch& batch, std::string_view origin) {
  const Request request{batch, origin};
  return std::move(WriteAll({&request, 1}).front());
}

std::vector<absl::StatusOr<WriteResult>> StoreSink::WriteAll(std::span<const Request> requests) {
  std::vector<Waiting> own;
  own.reserve(requests.size());
  {
    const MutexLock lock(mutex_);
    for (const Request& request : requests) {
      waiting_.push_back(&own.emplace_back(Waiting{.request = request}));
    }
  }
  const MutexLock committing(commit_mutex_);
  while (!own.empty() && !own.back().result) {
    std::vector<Waiting*> group = TakeGroup();
    auto results = Commit(group);
    if (results.ok() && results->size() < group.size()) {
      PutBack(std::span(group).subspan(results->size()));
      group.resize(results->size());
    }
    for (size_t i = 0; i < group.size(); ++i) {
      if (results.ok()) {
        group[i]->result = std::move((*results)[i]);
      } else {
        group[i]->result =
            absl::UnavailableError("the store cannot write: " + MessageOf(results.status()));
      }
    }
  }
  std::vector<absl::StatusOr<WriteResult>> results;
  results.reserve(own.size());
  for (size_t i = 0; i < own.size(); ++i) {
    results.push_back(*std::move(own[i].result));
    if (results.back().ok()) Count(requests[i].origin, *results.back());
  }
  return results;
}

void StoreSink::Close() {
  const MutexLock committing(commit_mutex_);
  is_closed_ = true;
}

std::vector<StoreSink::Waiting*> StoreSink::TakeGroup() {
  const MutexLock lock(mutex_);
  auto end = waiting_.begin();
  size_t samples = (*end)->request.batch.weight();
  for (++end; end != waiting_.end(); ++end) {
    samples += (*end)->request.batch.weight();
    if (samples > kBatchSamples) break;
  }
  std::vector<Waiting*> group(waiting_.begin(), end);
  waiting_.erase(waiting_.begin(), end);
  return group;
}

void StoreSink::PutBack(std::span<Waiting* const> rest) {
  const MutexLock lock(mutex_);
  waiting_.insert(waiting_.begin(), rest.begin(), rest.end());
}

absl::StatusOr<std::vector<WriteResult>> StoreSink::Commit(const std::vector<Waiting*>& group) {
  if (is_closed_) return absl::UnavailableError("the child is stopping");
  size_t samples = 0;
  for (const Waiting* waiting : group) samples += waiting->request.batch.weight();
  if (!runner_.HasRoomFor(samples * sizeof(double))) runner_.housekeeper().MakeRoom();
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, runner_.store().Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  store::ChildStore& child = transaction.FindOrAdd(options_.name);
  store::IngestPolicy policy = PolicyFor(transaction.store_state(), options_,
                                         runner_.housekeeper().limits().wanted.retention);
  policy.live_after -= sync_interval_;
  policy.priority = priority_;
  std::vector<WriteResult> results;
  size_t new_series = 0;
  for (const Waiting* waiting : group) {
    if (new_series >= kNewSeriesPerCommit) break;
    const auto& [batch, origin, other_child] = waiting->request;
    store::ChildStore& owner = other_child.empty() ? child : transaction.FindOrAdd(other_child);
    const size_t known_series = owner.catalog().series_count();
    auto result = owner.Ingest(batch, policy);
    new_series += owner.catalog().series_count() - known_series;
    if (!result.ok()) {
      transaction.Abandon(result.status());
      return result.status();
    }
    results.push_back(*std::move(result));
  }
  GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  const MutexLock lock(mutex_);
  active_series_ = child.budget().active();
  return results;
}

void StoreSink::Count(std::string_view origin, const WriteResult& result) {
  if (result.refused[Raw(RefusalCause::kSeriesLimit)] > 0) {
    LogWarn("new series are refused at --max-series",
            {{"origin", origin}, {"limit", options_.max_series}});
  }
  const MutexLock lock(mutex_);
  Counts& counts = counts_[std::string(origin)];
  counts.stored += result.stored;
  counts.duplicates += result.duplicates;
  for (size_t i = 0; i < kRefusalCauses; ++i) counts.refused.at(i) += result.refused.at(i);
}

void StoreSink::AddMetrics(metrics::MetricsPage& page) const {
  const MutexLock lock(mutex_);
  page.Add("gapless_ingest_active_series", "Series written in the last 10 to 20 minutes.", {},
           active_series_);
  if (options_.max_series != 0) {
    page.Add("gapless_ingest_max_series", "The limit on active series, --max-series.", {},
             options_.max_series);
  }
  for (const auto& [origin, counts] : counts_) {
    page.Add("gapless_ingest_samples_total", "Samples stored.", {{"origin", origin}},
             counts.stored);
    page.Add("gapless_ingest_duplicate_samples_total", "Samples that were stored already.",
             {{"origin", origin}}, counts.duplicates);
    for (size_t i = 0; i < kRefusalCauses; ++i) {
      const std::string cause(NameOf(static_cast<RefusalCause>(i)));
      page.Add("gapless_ingest_refused_samples_total", "Samples refused.",
               {{"origin", origin}, {"cause", cause}}, counts.refused.at(i));
    }
  }
}

}  // namespace gapless::child
