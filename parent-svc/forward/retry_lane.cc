#include "parent-svc/forward/retry_lane.h"

#include <algorithm>
#include <array>

#include "common/base/status.h"
#include "parent-svc/forward/series_reader.h"
#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {
namespace {

constexpr Millis kIdlePause{250};
constexpr Millis kProbePause = std::chrono::seconds(1);

// After a series that is still refused. With many of them it shrinks, so that a round takes ten
// minutes, but retries never come to more than 100 requests a second.
Millis PauseAfterRefusal(size_t refused_series) {
  constexpr Millis kRound = std::chrono::minutes(10);
  return std::clamp(kRound / static_cast<int64_t>(refused_series), Millis(20), Millis(1000));
}

}  // namespace

RetryLane::RetryLane(const LaneContext& context)
    : context_(context),
      client_(context.options, context.metadata.recent),
      delivery_(client_, context.state, context.options.limits, replication::Lane::kBackfill),
      thread_([this] {
        while (client_.Pause(Step().value_or(kIdlePause)).ok()) {
        }
      }) {}

absl::StatusOr<Millis> RetryLane::Step() {
  const bool has_fault = !context_.state.stats().fault.empty();
  const bool is_in_doubt =
      has_fault || (context_.share && context_.share->SeesFailingSibling(client_.Now()));
  if (is_in_doubt && context_.state.IsIdle(client_.Now()) && client_.Now() >= next_probe_)
    return Probe();
  if (has_fault) return kIdlePause;
  GAPLESS_ASSIGN_OR_RETURN(const bool has_sent, context_.metadata.queue.SendSome(client_));
  if (has_sent) return Millis(0);
  const std::optional<ReceiverLedger::Retry> retry = context_.ledger.NextRetry(client_.Now());
  return retry ? Try(*retry) : kIdlePause;
}

// With nothing to send, as on a standby, only this tells whether the receiver can be reached.
absl::StatusOr<Millis> RetryLane::Probe() {
  context_.state.Count(ReceiverState::Result::kProbe);
  GAPLESS_ASSIGN_OR_RETURN(const Answer answer, client_.Post({}));
  if (context_.state.IsIdle(client_.Now()))
    context_.state.SetFault(answer.ok() ? "" : answer.reason);
  next_probe_ = client_.Now() + std::max(answer.retry_after, kProbePause);
  return kIdlePause;
}

// The first sample may be too old, and the last too new. So every other try looks elsewhere.
TimeRange RetryLane::SecondPlace(const ReceiverLedger::Retry& retry) {
  if (retry.tries % 2 == 0) {
    const Time last = retry.spans.back().range.before;
    return TimeRange::Closed(last, last);
  }
  const TimeRange range = retry.spans[random_() % retry.spans.size()].range;
  std::uniform_int_distribution<int64_t> offsets(0, range.length().count() - 1);
  return {range.after + Millis(offsets(random_)), range.before};
}

absl::StatusOr<Millis> RetryLane::Try(const ReceiverLedger::Retry& retry) {
  const SeriesKey& series = retry.series;
  const std::array places{SeriesRange{&series, retry.spans.front().range},
                          SeriesRange{&series, SecondPlace(retry)}};
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Reading> readings, ReadSeries(context_.store, places));
  const Reading& first = readings.front();
  if (!first.removed.empty()) {
    context_.ledger.Close(series, first.removed, Span::State::kLost, first.removal);
  }
  Millis pause = PauseAfterRefusal(retry.refused_series);
  if (!context_.options.limits.Check(series.labels()).ok()) return pause;

  // The queue sorts out a span that starts with nothing, or that the receiver has never seen.
  const bool is_hollow = first.points.empty() && first.removed.empty();
  if (first.fault.ok() && (is_hollow || retry.spans.front().reason.starts_with(kNotSent))) {
    context_.ledger.Release(series, std::nullopt);
    return Millis(0);
  }
  std::optional<Time> tried;
  for (const Reading& reading : readings) {
    if (reading.points.empty() || reading.points.front().time == tried) continue;
    tried = reading.points.front().time;
    GAPLESS_ASSIGN_OR_RETURN(
        const Answer answer,
        delivery_.TryOnce({series, {reading.points.front()}, reading.payloads}));
    if (answer.ok()) {
      context_.ledger.Release(series, tried);
      return Millis(0);
    }
    pause = std::max(pause, answer.retry_after);
    // If the receiver is only busy and then takes a later sample, it may refuse the earlier ones.
    if (answer.is_temporary() && answer.code != 500) break;
  }
  return pause;
}

}  // namespace gapless::forward
