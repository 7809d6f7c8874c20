#include "parent-svc/forward/queue_worker.h"

#include "common/base/status.h"
#include "parent-svc/forward/series_reader.h"

namespace gapless::forward {
namespace {

// After the parent's store or the ledger has failed.
constexpr Millis kFailurePause = std::chrono::seconds(1);

// The parts of a claim that have no samples to send now.
std::vector<Span> Unsent(const Span& claimed, const Reading& reading) {
  if (!reading.fault.ok()) {
    Span unreadable = claimed;
    unreadable.state = Span::State::kRefused;
    unreadable.reason = absl::StrCat(kNotSent, "it cannot be read: ", reading.fault.message());
    return {unreadable};
  }
  std::vector<Span> spans;
  if (!reading.removed.empty()) {
    spans.push_back({.range = reading.removed,
                     .state = Span::State::kLost,
                     .samples = claimed.Within(reading.removed).samples,
                     .reason = reading.removal});
  }
  if (reading.covered.before < claimed.range.before) {
    spans.push_back(claimed.Within({reading.covered.before, claimed.range.before}));
  }
  return spans;
}

}  // namespace

QueueWorker::QueueWorker(const LaneContext& context, std::function<void()> on_progress)
    : context_(context),
      on_progress_(std::move(on_progress)),
      client_(context.options, context.metadata.recent),
      delivery_(client_, context.state, context.options.limits, replication::Lane::kBackfill),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void QueueWorker::Work(const std::stop_token& stop) {
  while (std::optional<ReceiverLedger::Turn> turn = context_.ledger.NextTurn(stop)) {
    Claims& claims = turn->claims;
    const absl::Status looked = KeepAdjoiningRefusals(claims);
    auto lacking = looked.ok() ? Send(claims) : looked;
    for (size_t i = 0; i < claims.size(); ++i) {
      context_.ledger.Settle(claims[i].series,
                             lacking.ok() ? std::move((*lacking)[i]) : std::vector{claims[i].span});
    }
    const bool has_failed = !context_.ledger.Save().ok() || !lacking.ok();
    context_.ledger.EndTurn(turn->lane);
    if (stop.stop_requested() || (has_failed && !client_.Pause(kFailurePause).ok())) return;
    on_progress_();
  }
}

// An earlier refusal says something about a claim only if no sample lies between them.
absl::Status QueueWorker::KeepAdjoiningRefusals(Claims& claims) const {
  std::vector<SeriesRange> holes;
  std::vector<ReceiverLedger::Claim*> owners;
  for (ReceiverLedger::Claim& claim : claims) {
    if (!claim.refused_before) continue;
    holes.push_back({&claim.series, {claim.refused_before->range.before, claim.span.range.after}});
    owners.push_back(&claim);
  }
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Reading> readings, ReadSeries(context_.store, holes));
  for (size_t i = 0; i < holes.size(); ++i) {
    if (!readings[i].points.empty() || readings[i].covered != holes[i].range) {
      owners[i]->refused_before.reset();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::vector<Span>>> QueueWorker::Send(const Claims& claims) {
  std::function<bool()> has_news = context_.WatchForNews();
  std::vector<SeriesRange> wanted;
  for (const auto& claim : claims) wanted.push_back({&claim.series, claim.span.range});
  GAPLESS_ASSIGN_OR_RETURN(std::vector<Reading> readings, ReadSeries(context_.store, wanted));

  std::vector<std::vector<Span>> result;
  std::vector<SeriesRun> runs;
  std::vector<size_t> claim_of_run;
  for (size_t i = 0; i < claims.size(); ++i) {
    result.push_back(Unsent(claims[i].span, readings[i]));
    if (readings[i].points.empty()) continue;
    const std::optional<Span>& refused = claims[i].refused_before;
    runs.push_back({claims[i].series, std::move(readings[i].points),
                    std::move(readings[i].payloads), refused && refused->samples > 1});
    claim_of_run.push_back(i);
  }
  GAPLESS_ASSIGN_OR_RETURN(auto lacking, delivery_.Deliver(runs, std::move(has_news)));
  for (size_t run = 0; run < runs.size(); ++run) {
    const ReceiverLedger::Claim& claim = claims[claim_of_run[run]];
    for (Span& span : lacking[run]) {
      span.is_live &= claim.span.is_live;
      if (claim.refused_before && span.range.Contains(runs[run].points.front().time)) {
        span.range.after = claim.refused_before->range.before;
      }
      result[claim_of_run[run]].push_back(std::move(span));
    }
  }
  return result;
}

}  // namespace gapless::forward
