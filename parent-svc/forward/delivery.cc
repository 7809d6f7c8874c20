#include "parent-svc/forward/delivery.h"

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/query/remote_series.h"

namespace gapless::forward {
namespace {

using Result = ReceiverState::Result;

// Of labels and payloads.
constexpr size_t kMaxRequestBytes = size_t{1} << 20;
constexpr Millis kFirstPause{100};
constexpr Millis kLongestPause = std::chrono::seconds(5);
constexpr Millis kSearchTime = std::chrono::seconds(2);
// For so long, one probe stands for each failure with the same code.
constexpr Millis kProbeLifetime = std::chrono::seconds(1);
// While nothing tells whose fault a failure is, other samples get a turn after so many tries.
constexpr int kUnclearTries = 4;
// No receiver refuses a younger sample for its age.
constexpr Millis kOldAge = std::chrono::minutes(30);

size_t LabelBytes(const SeriesKey& key) {
  return key.child.size() + key.name.chart.packed().size() + key.name.dimension.packed().size();
}

// Takes up to `samples` from the front of `pieces`, of whose first `used` samples are gone already.
std::vector<Piece> TakeFront(std::span<const Piece>& pieces, size_t& used, size_t samples) {
  std::vector<Piece> front;
  for (size_t bytes = 0; !pieces.empty() && samples > 0 && bytes < kMaxRequestBytes;) {
    const Piece& next = pieces.front();
    size_t count = std::min(samples, next.points.size() - used);
    const auto payload_bytes = [&] {
      return PayloadBytesOf(next.points.subspan(used, count), next.run->payloads);
    };
    while (payload_bytes() > kMaxRequestBytes) count /= 2;
    front.push_back(next.Part(used, count));
    bytes += LabelBytes(next.run->series) + payload_bytes();
    samples -= count;
    used = (used + count) % next.points.size();
    if (used != 0) break;
    pieces = pieces.subspan(1);
  }
  return front;
}

bool IsOld(const Piece& piece) { return piece.points.front().time < WallNow() - kOldAge; }

}  // namespace

// Mimir and Thanos keep the good samples of a request that they refuse, and would call those out of
// order if the request were then split. So a run that may well be refused sends its first sample
// ahead: one sample can always be sent again.
absl::StatusOr<std::vector<std::vector<Span>>> Delivery::Deliver(
    std::span<const SeriesRun> runs, std::function<bool()> is_outdated) {
  state_.AddDeliveries(1, client_.Now());
  const absl::Cleanup end = [this] { state_.AddDeliveries(-1, client_.Now()); };
  is_outdated_ = std::move(is_outdated);
  has_given_up_ = false;
  leftovers_.clear();
  search_began_.reset();
  std::vector<Piece> likely;
  std::vector<Piece> doubtful;
  for (const SeriesRun& run : runs) {
    const Piece piece{&run, run.points};
    if (const absl::Status fits = limits_.Check(run.series.labels()); !fits.ok()) {
      leftovers_.push_back({piece, kNotSent + MessageOf(fits)});
    } else {
      (state_.IsLikelyTaken(run) ? likely : doubtful).push_back(piece);
    }
  }
  // A receiver drops the exemplars of a series that it does not have yet.
  std::ranges::stable_partition(doubtful, [](const Piece& piece) {
    return piece.run->series.kind() != ValueKind::kExemplar;
  });
  stage_ = Stage::kRest;
  GAPLESS_RETURN_IF_ERROR(Send(likely));
  std::vector<Piece> rest;
  GAPLESS_RETURN_IF_ERROR(SendFirstSamples(doubtful, rest));

  // Each step from here on gets its own time, or a long search would be begun again and again.
  stage_ = Stage::kRest;
  search_began_.reset();
  GAPLESS_RETURN_IF_ERROR(Send(rest));
  for (const Piece& piece : doubtful) {
    const auto refused = refused_starts_.find(piece.run);
    if (refused == refused_starts_.end()) continue;
    GAPLESS_RETURN_IF_ERROR(SendAfterRefusedStart(piece, refused->second));
  }
  return LeftoverSpans(runs);
}

absl::StatusOr<Answer> Delivery::TryOnce(const SeriesRun& run) {
  const std::array pieces{Piece{&run, run.points}};
  GAPLESS_ASSIGN_OR_RETURN(Answer answer, Post(pieces));
  if (answer.ok()) {
    state_.NoteTaken(lane_, pieces, client_.Now());
  } else {
    state_.Count(Result::kRefused);
  }
  return answer;
}

// `rest` gets what follows each first sample that was taken.
absl::Status Delivery::SendFirstSamples(const std::vector<Piece>& doubtful,
                                        std::vector<Piece>& rest) {
  std::vector<Piece> firsts;
  firsts.reserve(doubtful.size());
  for (const Piece& piece : doubtful) firsts.push_back(piece.Part(0, 1));
  stage_ = Stage::kFirstSamples;
  refused_starts_.clear();
  const size_t earlier = leftovers_.size();
  GAPLESS_RETURN_IF_ERROR(Send(firsts));

  absl::flat_hash_set<const SeriesRun*> put_off;
  for (Leftover& left : std::span(leftovers_).subspan(earlier)) {
    left.piece.points = left.piece.run->points;
    put_off.insert(left.piece.run);
  }
  for (const Piece& piece : doubtful) {
    const bool is_taken = !put_off.contains(piece.run) && !refused_starts_.contains(piece.run);
    if (is_taken && piece.points.size() > 1) rest.push_back(piece.Part(1));
  }
  return absl::OkStatus();
}

absl::Status Delivery::Send(Pieces pieces) {
  for (size_t used = 0; !pieces.empty();) {
    const size_t limit = state_.stats().request_samples.at(Raw(lane_));
    GAPLESS_RETURN_IF_ERROR(SendOneRequest(TakeFront(pieces, used, limit)));
  }
  return absl::OkStatus();
}

absl::Status Delivery::SendOneRequest(Pieces pieces) {
  Verdict verdict{Verdict::Kind::kPutOff};
  if (!IsOutOfTime()) {
    GAPLESS_ASSIGN_OR_RETURN(verdict, Ask(pieces));
  }
  if (verdict.kind == Verdict::Kind::kPutOff) Leave(pieces, "");
  if (verdict.kind != Verdict::Kind::kRefused) return absl::OkStatus();

  const size_t samples = CountSamples(pieces);
  if (samples == 1) {
    has_progress_ = true;
    state_.NoteRefused(pieces.front());
    if (stage_ == Stage::kFirstSamples) {
      refused_starts_[pieces.front().run] = verdict.answer;
    } else {
      Leave(pieces, verdict.answer.reason);
    }
    return absl::OkStatus();
  }
  const size_t not_taken = leftovers_.size() + refused_starts_.size();
  GAPLESS_RETURN_IF_ERROR(SendHalves(pieces));
  if (leftovers_.size() + refused_starts_.size() == not_taken) state_.NoteTooLarge(lane_, samples);
  return absl::OkStatus();
}

absl::Status Delivery::SendHalves(Pieces pieces) {
  if (pieces.size() > 1) {
    GAPLESS_RETURN_IF_ERROR(Send(pieces.first(pieces.size() / 2)));
    return Send(pieces.subspan(pieces.size() / 2));
  }
  // Halving a run that is refused throughout would cost two requests for each of its samples.
  const Piece& piece = pieces.front();
  GAPLESS_ASSIGN_OR_RETURN(const Verdict first, Ask(std::array{piece.Part(0, 1)}));
  switch (first.kind) {
    case Verdict::Kind::kRefused:
      return SendAfterRefusedStart(piece, first.answer);
    case Verdict::Kind::kPutOff:
      Leave(pieces, "");
      return absl::OkStatus();
    case Verdict::Kind::kTaken:
      break;
  }
  const size_t half = piece.points.size() / 2;
  if (half > 1) GAPLESS_RETURN_IF_ERROR(Send(std::array{piece.Part(1, half - 1)}));
  return Send(std::array{piece.Part(half)});
}

// A receiver refuses a series, or what is too old or too new. So the run counts as refused as far
// as single samples of it are, and the retries try others. Those samples lie closest at the start,
// since a receiver that demands order takes nothing from before the first one that it takes.
absl::Status Delivery::SendAfterRefusedStart(Piece piece, Answer refusal) {
  const size_t last = piece.points.size() - 1;
  const bool may_jump =
      piece.run->follows_refusals || refusal.code == 429 || state_.takes_late_samples();
  size_t refused = 1;
  while (refused <= last) {
    const size_t next = may_jump ? last : std::min(2 * refused - 1, last);
    GAPLESS_ASSIGN_OR_RETURN(Verdict verdict, Ask(std::array{piece.Part(next, 1)}));
    if (verdict.kind == Verdict::Kind::kRefused) {
      refusal = std::move(verdict.answer);
      refused = next + 1;
      continue;
    }
    Leave(std::array{piece.Part(0, refused)}, refusal.reason);
    if (verdict.kind == Verdict::Kind::kPutOff) {
      Leave(std::array{piece.Part(refused)}, "");
      return absl::OkStatus();
    }
    if (const size_t skipped = next - refused; skipped > 0) {
      const size_t half = skipped / 2;
      if (half > 0) GAPLESS_RETURN_IF_ERROR(Send(std::array{piece.Part(refused, half)}));
      GAPLESS_RETURN_IF_ERROR(Send(std::array{piece.Part(refused + half, skipped - half)}));
    }
    return next == last ? absl::OkStatus() : Send(std::array{piece.Part(next + 1)});
  }
  Leave(std::array{piece}, refusal.reason);
  return absl::OkStatus();
}

// Repeats one request until it is taken, or has failed while the receiver works.
absl::StatusOr<Delivery::Verdict> Delivery::Ask(Pieces pieces) {
  const size_t samples = CountSamples(pieces);
  Backoff backoff(kFirstPause, kLongestPause);
  const auto next_pause = [&] { return backoff.Next(std::uniform_real_distribution()(random_)); };
  bool is_probed = false;
  for (int tries = 0, unclear_tries = 0;; ++tries) {
    has_given_up_ = has_given_up_ || (tries > 0 && is_outdated_ && is_outdated_());
    if (has_given_up_) return Verdict{Verdict::Kind::kPutOff};
    GAPLESS_ASSIGN_OR_RETURN(Answer answer, Post(pieces));
    if (answer.ok()) {
      state_.NoteTaken(lane_, pieces, client_.Now());
      largest_taken_ = std::max(largest_taken_, samples);
      has_progress_ = true;
      return Verdict{Verdict::Kind::kTaken};
    }
    // New series at a receiver's limit must not make the other live rows wait.
    if (lane_ == replication::Lane::kLive && stage_ == Stage::kFirstSamples && largest_taken_ > 0 &&
        answer.code != 0 && state_.stats().fault.empty()) {
      state_.Count(Result::kRefused);
      return Verdict{Verdict::Kind::kPutOff};
    }
    const bool is_searching =
        search_began_ && answer.code == probed_code_ && client_.Now() < probed_ + kProbeLifetime;
    // A receiver that is only busy answers so too, and the same request may pass a moment later.
    const bool may_be_busy = answer.is_temporary() && stage_ == Stage::kRest && samples > 1 &&
                             (samples <= largest_taken_ || !search_began_);
    const bool needs_proof = may_be_busy || (answer.is_temporary() && samples == 1);
    if (is_probed || (is_searching && !needs_proof)) {
      state_.Count(Result::kRefused);
      return Verdict{Verdict::Kind::kRefused, std::move(answer)};
    }

    const bool waits_first = may_be_busy || (!search_began_ && answer.retry_after > Millis(0));
    if (waits_first) {
      GAPLESS_RETURN_IF_ERROR(client_.Pause(std::max(answer.retry_after, kFirstPause / 2)));
    }
    GAPLESS_ASSIGN_OR_RETURN(const Health health, Probe(pieces, answer));
    state_.Count(Result::kRetried);
    if (health == Health::kWorking) {
      // The receiver may have recovered just now, so only a second failure counts.
      is_probed = true;
      probed_ = client_.Now();
      probed_code_ = answer.code;
      if (!search_began_) has_progress_ = false;
      search_began_ = search_began_.value_or(probed_);
      state_.SetFault("");
      continue;
    }
    const bool may_be_misrouted = health == Health::kDown && !answer.is_temporary();
    state_.SetFault(answer.reason + (may_be_misrouted
                                         ? ", to a request without samples too: check the URL and "
                                           "the credentials"
                                         : ""));
    GAPLESS_RETURN_IF_ERROR(
        client_.Pause(std::max(waits_first ? Millis(0) : answer.retry_after, next_pause())));
    if (health == Health::kUnclear && ++unclear_tries == kUnclearTries) {
      // Later samples must not overtake these.
      search_began_ = client_.Now() - kSearchTime;
      has_progress_ = true;
      return Verdict{Verdict::Kind::kPutOff};
    }
  }
}

absl::StatusOr<Delivery::Health> Delivery::Probe(Pieces pieces, const Answer& failure) {
  // A request without samples repeats nothing, but it also passes a rate limit, and a receiver
  // whose storage fails. Such a failure takes a sample: the newest that was taken, or one of these.
  const std::optional<SeriesRun> newest = state_.NewestTaken();
  std::vector<std::vector<Piece>> probes;
  if (newest) probes.push_back({{&*newest, newest->points}});
  const bool is_fresh = newest && !IsOld(probes[0][0]);
  if (CountSamples(pieces) > 1) probes.push_back({pieces[random_() % pieces.size()].Part(0, 1)});
  probes.emplace(failure.is_temporary() ? probes.end() : probes.begin());

  bool takes_empty = false;
  bool judges_samples = false;
  for (const std::vector<Piece>& probe : probes) {
    state_.Count(Result::kProbe);
    GAPLESS_ASSIGN_OR_RETURN(const Answer answer, Post(probe));
    if (answer.code == 0) return Health::kDown;
    if (answer.ok() && (!probe.empty() || !failure.is_temporary())) return Health::kWorking;
    takes_empty |= answer.ok();
    judges_samples |= !probe.empty() && !answer.is_temporary();
  }
  if (!takes_empty) return Health::kDown;
  // The newest sample may be out of order by now, which only a working receiver can say.
  if (judges_samples) return Health::kWorking;
  // Prometheus 2.42 answers 500 for a sample that is too old, and there may be no other to try.
  const bool may_be_too_old = failure.code == 500 && std::ranges::all_of(pieces, IsOld);
  return may_be_too_old && !is_fresh ? Health::kWorking : Health::kUnclear;
}

absl::StatusOr<Answer> Delivery::Post(Pieces pieces) {
  request_.Clear();
  for (const Piece& piece : pieces) {
    prompb::TimeSeries& series = *request_.add_timeseries();
    for (const Label label : piece.run->series.labels()) query::PutLabel(label, series);
    query::PutPoints(piece.run->series.kind(), piece.points, piece.run->payloads, series);
  }
  return client_.Post(request_);
}

void Delivery::Leave(Pieces pieces, const std::string& refusal) {
  for (const Piece& piece : pieces) leftovers_.push_back({piece, refusal});
}

std::vector<std::vector<Span>> Delivery::LeftoverSpans(std::span<const SeriesRun> runs) {
  std::ranges::sort(leftovers_, {}, [](const Leftover& left) { return left.piece.points.data(); });
  std::vector<std::vector<Span>> result(runs.size());
  for (auto& [piece, refusal] : leftovers_) {
    std::vector<Span>& spans = result[piece.run - runs.data()];
    TimeRange range = piece.range();
    // Spans with no sample between them touch, so that the ledger joins them.
    if (!spans.empty() && (piece.points.data() - 1)->time == spans.back().range.before) {
      range.after = spans.back().range.before;
    }
    spans.push_back({.range = range,
                     .state = refusal.empty() ? Span::State::kQueued : Span::State::kRefused,
                     .samples = piece.points.size(),
                     .is_live = !state_.HasTakenLater(piece.run->series, range.before),
                     .reason = std::move(refusal)});
  }
  return result;
}

bool Delivery::IsOutOfTime() const {
  return search_began_ && has_progress_ && client_.Now() >= *search_began_ + kSearchTime;
}

}  // namespace gapless::forward
