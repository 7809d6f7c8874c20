#include "parent-svc/forward/receiver_state.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"

namespace gapless::forward {
namespace {

constexpr Millis kMemoryPeriod = std::chrono::hours(1);
// A lane with more to send begins again within this time.
constexpr Millis kPauseBetweenDeliveries = std::chrono::seconds(2);
// After so many requests of the full size, it grows by a quarter.
constexpr size_t kRequestsPerGrowth = 8;

}  // namespace

size_t CountSamples(std::span<const Piece> pieces) {
  size_t samples = 0;
  for (const Piece& piece : pieces) samples += piece.points.size();
  return samples;
}

ReceiverState::Stats ReceiverState::stats() const {
  const MutexLock lock(mutex_);
  return stats_;
}

std::optional<SeriesRun> ReceiverState::NewestTaken() const {
  const MutexLock lock(mutex_);
  return newest_;
}

void ReceiverState::AddDeliveries(int change, Instant now) {
  const MutexLock lock(mutex_);
  deliveries_ += change;
  busy_until_ = now + kPauseBetweenDeliveries;
}

bool ReceiverState::IsIdle(Instant now) const {
  const MutexLock lock(mutex_);
  return deliveries_ == 0 && now >= busy_until_;
}

void ReceiverState::ForgetNewestTaken() {
  const MutexLock lock(mutex_);
  newest_.reset();
}

bool ReceiverState::takes_late_samples() const {
  const MutexLock lock(mutex_);
  return takes_late_samples_;
}

std::optional<Time> ReceiverState::NewestOf(const SeriesKey& series) const {
  const size_t hash = absl::Hash<SeriesKey>()(series);
  for (const auto& period : newest_by_series_) {
    if (const auto it = period.find(hash); it != period.end()) return it->second;
  }
  return std::nullopt;
}

bool ReceiverState::HasTakenLater(const SeriesKey& series, Time time) const {
  const MutexLock lock(mutex_);
  return time < NewestOf(series);
}

bool ReceiverState::IsLikelyTaken(const SeriesRun& run) const {
  const MutexLock lock(mutex_);
  const std::optional<Time> newest = NewestOf(run.series);
  return newest && !run.follows_refusals &&
         (takes_late_samples_ || run.points.front().time > *newest);
}

void ReceiverState::Count(Result result) {
  const MutexLock lock(mutex_);
  ++stats_.requests.at(Raw(result));
}

void ReceiverState::NoteTaken(replication::Lane lane, std::span<const Piece> pieces, Instant now) {
  SetFault("");
  const Time wall_clock = WallNow();
  const MutexLock lock(mutex_);
  if (now >= period_end_) {
    newest_by_series_[1] = std::exchange(newest_by_series_[0], {});
    period_end_ = now + kMemoryPeriod;
  }
  const Piece* latest = nullptr;
  for (const Piece& piece : pieces) {
    const Time newest = NewestOf(piece.run->series).value_or(kAllTime.after);
    newest_by_series_[0][absl::Hash<SeriesKey>()(piece.run->series)] =
        std::max(newest, piece.points.back().time);
    // Receivers confirm exemplars that they drop, so nothing is learned from those.
    if (piece.run->series.kind() == ValueKind::kExemplar) continue;
    takes_late_samples_ |= piece.points.front().time < newest;
    if (latest == nullptr || piece.points.back().time > latest->points.back().time) latest = &piece;
  }
  // A sample from the future must not keep the place for as long as its time is ahead.
  if (latest != nullptr &&
      (!newest_ || latest->points.back().time >= std::min(newest_->points[0].time, wall_clock))) {
    newest_ = SeriesRun{latest->run->series, {latest->points.back()}};
    newest_->payloads.Add(latest->run->payloads, latest->points.back().bits);
  }
  const size_t samples = CountSamples(pieces);
  ++stats_.requests.at(Raw(Result::kTaken));
  stats_.samples.at(Raw(lane)) += samples;
  Grow(lane, samples);
}

void ReceiverState::NoteRefused(Piece piece) {
  const MutexLock lock(mutex_);
  if (piece.points.front().time < NewestOf(piece.run->series)) takes_late_samples_ = false;
}

void ReceiverState::Grow(replication::Lane lane, size_t samples) {
  size_t& limit = stats_.request_samples.at(Raw(lane));
  size_t& full_requests = full_requests_.at(Raw(lane));
  if (samples < limit || ++full_requests < kRequestsPerGrowth) return;
  full_requests = 0;
  limit = std::min(limit + limit / 4 + 1, kMaxRequestSamples);
}

void ReceiverState::NoteTooLarge(replication::Lane lane, size_t samples) {
  const MutexLock lock(mutex_);
  size_t& limit = stats_.request_samples.at(Raw(lane));
  limit = std::min(limit, (samples + 1) / 2);
  full_requests_.at(Raw(lane)) = 0;
}

void ReceiverState::SetLiveSince(std::optional<Instant> since) {
  const MutexLock lock(mutex_);
  stats_.live_since = since;
}

void ReceiverState::SetFault(const std::string& fault) {
  const MutexLock lock(mutex_);
  const bool was_working = std::exchange(stats_.fault, fault).empty();
  if (!fault.empty()) {
    LogWarn("cannot forward, and will try again", {{"url", url_}, {"reason", fault}});
  } else if (!was_working) {
    LogInfo("forwarding goes on", {{"url", url_}});
  }
}

}  // namespace gapless::forward
