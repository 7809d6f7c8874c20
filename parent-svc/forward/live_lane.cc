#include "parent-svc/forward/live_lane.h"

#include <algorithm>

#include "common/base/status.h"
#include "parent-svc/forward/series_reader.h"

namespace gapless::forward {
namespace {

// Rows are gathered past the size of a request, so that a write's late rows still go out in order.
constexpr size_t kMaxGatheredSamples = 10 * kMaxRequestSamples;

}  // namespace

absl::Status LiveLane::Accept(const store::ChildStore& child, replication::Lane lane,
                              std::span<const Sample> samples) {
  const store::Chart* noted = nullptr;
  for (size_t first = 0, end = 0; first < samples.size(); first = end) {
    const SeriesRef ref = samples[first].series;
    while (end < samples.size() && samples[end].series == ref) ++end;
    const store::Part& part = *child.catalog().FindLoaded(ref.part);
    if (std::exchange(noted, &part.chart()) != &part.chart()) context_.metadata.Note(part.chart());
    SeriesKey series = KeyOf(child, part, ref.dimension);
    if (lane == replication::Lane::kBackfill) {
      context_.ledger.Enqueue(
          series, TimeRange::Closed(samples[first].point.time, samples[end - 1].point.time),
          end - first);
      continue;
    }
    const auto [it, is_added] = run_of_.try_emplace(series, runs_.size());
    if (is_added) runs_.push_back({std::move(series)});
    for (size_t i = first; i < end; ++i) runs_[it->second].points.push_back(samples[i].point);
    samples_ += end - first;
  }
  return samples_ < kMaxGatheredSamples ? absl::OkStatus() : SendGathered();
}

absl::Status LiveLane::Flush() {
  GAPLESS_RETURN_IF_ERROR(SendGathered());
  return context_.ledger.Save();
}

absl::Status LiveLane::SendGathered() {
  if (runs_.empty()) return absl::OkStatus();
  std::vector<SeriesRun> runs = std::exchange(runs_, {});
  run_of_.clear();
  samples_ = 0;
  std::vector<SeriesRun> late;
  for (SeriesRun& run : runs) {
    std::ranges::sort(run.points, {}, &Point::time);
    // Rows from before a commit that failed come a second time.
    run.points.erase(std::ranges::unique(run.points, {}, &Point::time).begin(), run.points.end());
    // Late rows are sent apart from new ones. If the receiver refused both at once, the span that
    // is set aside would also cover the rows between them, which the receiver has.
    const auto first_new = std::ranges::partition_point(run.points, [&](const Point& point) {
      return context_.state.HasTakenLater(run.series, point.time);
    });
    if (first_new == run.points.begin() || first_new == run.points.end()) continue;
    late.push_back({run.series, {run.points.begin(), first_new}});
    run.points.erase(run.points.begin(), first_new);
  }
  GAPLESS_RETURN_IF_ERROR(Send(late));
  std::erase_if(runs, [&](const SeriesRun& run) { return context_.ledger.Divert(run); });
  return Send(runs);
}

absl::Status LiveLane::Send(std::span<const SeriesRun> runs) {
  GAPLESS_ASSIGN_OR_RETURN(auto lacking, delivery_.Deliver(runs));
  for (size_t i = 0; i < runs.size(); ++i) {
    context_.ledger.Add(runs[i].series, std::move(lacking[i]));
  }
  return absl::OkStatus();
}

}  // namespace gapless::forward
