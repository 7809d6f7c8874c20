#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/base/mutex.h"
#include "common/replication/protocol.h"
#include "parent-svc/forward/series_run.h"

namespace gapless::forward {

inline constexpr size_t kMaxRequestSamples = 10000;

// The samples of one series in one request.
struct Piece {
  TimeRange range() const { return TimeRange::Closed(points.front().time, points.back().time); }
  Piece Part(size_t first, size_t count = std::dynamic_extent) const {
    return {run, points.subspan(first, count)};
  }

  const SeriesRun* run = nullptr;
  std::span<const Point> points;
};

size_t CountSamples(std::span<const Piece> pieces);

// What the lanes have learned of one receiver since the start. Safe from any thread.
class ReceiverState {
 public:
  enum class Result : uint8_t { kTaken, kRefused, kRetried, kProbe };

  struct Stats {
    std::array<uint64_t, 4> requests{};                                             // By Result.
    std::array<uint64_t, 2> samples{};                                              // By Lane.
    std::array<size_t, 2> request_samples{kMaxRequestSamples, kMaxRequestSamples};  // By Lane.
    std::string fault;  // Why the receiver takes nothing.
    // When the live rows that are under way set out. No queue counts them, nor those behind them.
    std::optional<Instant> live_since;
  };

  // `url` is for the log.
  explicit ReceiverState(std::string url) : url_(std::move(url)) {}

  Stats stats() const;
  // The newest sample that the receiver has taken. It serves as a probe, since a working receiver
  // takes the same sample again.
  std::optional<SeriesRun> NewestTaken() const;
  // The receiver has taken a sample that was older than another of the same series.
  bool takes_late_samples() const;
  bool HasTakenLater(const SeriesKey& series, Time time) const;
  // Nothing is known against the run: the receiver has the series, and the run is in order for it.
  bool IsLikelyTaken(const SeriesRun& run) const;

  void Count(Result result);
  void NoteTaken(replication::Lane lane, std::span<const Piece> pieces, Instant now);
  void NoteRefused(Piece piece);
  // A request of so many samples was refused, and each part of it was taken.
  void NoteTooLarge(replication::Lane lane, size_t samples);
  // Empty once the receiver works again.
  void SetFault(const std::string& fault);
  void SetLiveSince(std::optional<Instant> since);
  void ForgetNewestTaken();
  // While any lane is delivering, it finds out by itself whether the receiver works.
  void AddDeliveries(int change, Instant now);
  bool IsIdle(Instant now) const;

 private:
  std::optional<Time> NewestOf(const SeriesKey& series) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Grow(replication::Lane lane, size_t samples) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string url_;
  mutable Mutex mutex_;
  Stats stats_ ABSL_GUARDED_BY(mutex_);
  // Taken since the size last changed.
  std::array<size_t, 2> full_requests_ ABSL_GUARDED_BY(mutex_){};
  int deliveries_ ABSL_GUARDED_BY(mutex_) = 0;
  Instant busy_until_ ABSL_GUARDED_BY(mutex_);
  std::optional<SeriesRun> newest_ ABSL_GUARDED_BY(mutex_);
  bool takes_late_samples_ ABSL_GUARDED_BY(mutex_) = false;
  // The newest time taken, by the hash of the series, in this period and in the one before. So a
  // series that has ended is forgotten. A collision only makes a request less careful.
  std::array<absl::flat_hash_map<size_t, Time>, 2> newest_by_series_ ABSL_GUARDED_BY(mutex_);
  Instant period_end_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::forward
