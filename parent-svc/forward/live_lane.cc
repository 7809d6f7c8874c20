#include "parent-svc/forward/live_lane.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "parent-svc/forward/series_reader.h"
#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {
namespace {

// Rows are gathered past the size of a request, so that a write's late rows still go out in order.
constexpr size_t kMaxGatheredSamples = 10 * kMaxRequestSamples;

}  // namespace

absl::Status LiveLane::Accept(const store::ChildStore& child, replication::Lane lane,
                              std::span<const Sample> samples, const Payloads& payloads) {
  const store::Chart* noted = nullptr;
  for (size_t first = 0, end = 0; first < samples.size(); first = end) {
    const SeriesRef ref = samples[first].series;
    while (end < samples.size() && samples[end].series == ref) ++end;
    const store::Part& part = *child.catalog().FindLoaded(ref.part);
    if (std::exchange(noted, &part.chart()) != &part.chart()) context_.metadata.Note(part.chart());
    SeriesKey series = KeyOf(child, part, ref.dimension);
    if (lane == replication::Lane::kBackfill) {
      Enqueue(series, samples.subspan(first, end - first));
      continue;
    }
    const auto [it, is_added] = run_of_.try_emplace(series, runs_.size());
    if (is_added) runs_.push_back({std::move(series)});
    SeriesRun& run = runs_[it->second];
    const std::span<const Sample> own = samples.subspan(first, end - first);
    for (const Sample& sample : own) {
      run.points.push_back(sample.point);
      run.payloads.Add(payloads, sample.point.bits);
    }
    weight_ += WeightOf(own.size(), PayloadBytesOf(own, payloads));
  }
  return weight_ < kMaxGatheredSamples ? absl::OkStatus() : SendGathered();
}

// All of `samples` but those that are deleted or left to a sibling.
void LiveLane::Enqueue(const SeriesKey& series, std::span<const Sample> samples) {
  const auto time_of = [](const Sample& sample) { return sample.point.time; };
  const auto range_of = [&](std::span<const Sample> some) {
    return TimeRange::Closed(time_of(some.front()), time_of(some.back()));
  };
  Spans omitted;
  for (const TimeRange range : context_.deletions.known()->Of(series)) omitted.Set(range, true);
  if (context_.share) {
    omitted.Set(context_.share->HoldPast(series.child, range_of(samples), MonotonicNow()), true);
  }
  for (const TimeRange range : omitted.Holes(range_of(samples))) {
    const std::span rest(std::ranges::upper_bound(samples, range.after, {}, time_of),
                         std::ranges::upper_bound(samples, range.before, {}, time_of));
    if (rest.empty()) continue;
    context_.ledger.Enqueue(series, {.range = range_of(rest), .samples = rest.size()});
  }
}

absl::Status LiveLane::Flush() {
  GAPLESS_RETURN_IF_ERROR(SendGathered());
  if (context_.share) context_.share->Settle(MonotonicNow());
  return context_.ledger.Save();
}

replication::Destination::Queue LiveLane::QueueOf(std::string_view child) const {
  Queue queue = context_.ledger.QueueOf(child);
  if (!context_.share) return queue;
  queue.has_room &= context_.share->WantsBackfill(child);
  queue.needs_after = std::min(queue.needs_after, context_.share->NeedsAfter(child));
  return queue;
}

absl::Status LiveLane::SendGathered() {
  if (runs_.empty()) return absl::OkStatus();
  std::vector<SeriesRun> runs = std::exchange(runs_, {});
  run_of_.clear();
  weight_ = 0;
  const std::function<bool()> has_news = context_.WatchForNews();
  const std::shared_ptr<const DeletionWatch::Known> deleted = context_.deletions.known();
  const Instant now = MonotonicNow();
  std::vector<SeriesRun> late;
  for (SeriesRun& run : runs) {
    deleted->RemoveFrom(run);
    std::ranges::sort(run.points, {}, &Point::time);
    // Rows from before a commit that failed come a second time.
    run.points.erase(std::ranges::unique(run.points, {}, &Point::time).begin(), run.points.end());
    if (context_.share && context_.share->HoldRows(run, now)) run.points.clear();
    // Late rows are sent apart from new ones. If the receiver refused both at once, the span that
    // is set aside would also cover the rows between them, which the receiver has.
    const auto first_new = std::ranges::partition_point(run.points, [&](const Point& point) {
      return context_.state.HasTakenLater(run.series, point.time);
    });
    if (first_new == run.points.begin() || first_new == run.points.end()) continue;
    late.push_back({run.series, {run.points.begin(), first_new}, run.payloads});
    run.points.erase(run.points.begin(), first_new);
  }
  GAPLESS_RETURN_IF_ERROR(Send(late, has_news));
  std::erase_if(runs, [&](const SeriesRun& run) {
    if (run.points.empty()) return true;
    const std::optional<Span::State> state = context_.ledger.Divert(run);
    if (state == Span::State::kRefused && context_.share) context_.share->NoteDelivered(run);
    return state.has_value();
  });
  return Send(runs, has_news);
}

absl::Status LiveLane::Send(std::span<const SeriesRun> runs,
                            const std::function<bool()>& has_news) {
  if (runs.empty()) return absl::OkStatus();
  const auto must_end = [&] { return has_news() || context_.deletions.is_erasing(); };
  context_.state.SetLiveSince(MonotonicNow());
  const absl::Cleanup has_arrived = [&] { context_.state.SetLiveSince(std::nullopt); };
  GAPLESS_ASSIGN_OR_RETURN(auto lacking, delivery_.Deliver(runs, must_end));
  for (size_t i = 0; i < runs.size(); ++i) {
    const bool is_settled = std::ranges::count(lacking[i], Span::State::kQueued, &Span::state) == 0;
    if (is_settled && context_.share) context_.share->NoteDelivered(runs[i]);
    context_.ledger.Add(runs[i].series, std::move(lacking[i]));
  }
  return absl::OkStatus();
}

}  // namespace gapless::forward
