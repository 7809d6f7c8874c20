#include "common/replication/send/send_window.h"

#include <algorithm>
#include <chrono>

namespace gapless::replication {
namespace {

using Seconds = std::chrono::duration<double>;

// How long backfill may queue on the link, beyond the round trip itself.
constexpr Millis kTargetQueueDelay{600};
// A batch and its acknowledgement cost the sender about 500 bytes of headers, pings and window
// updates. So on a thin link batches keep this size for as long as they can, and the queue grows
// instead.
constexpr size_t kWorthwhileBatchBytes = 5000;
constexpr Millis kLongestQueueDelay{4500};
constexpr size_t kMinFlightBytes = 1024;
constexpr size_t kBatchesInFlight = 4;
// Bytes in flight beyond what fills the link only wait in the receiver's memory. This many are
// enough to keep the receiver's disk busy.
constexpr double kEnoughBytes = 1 << 20;
constexpr double kEnoughRoundTrips = 4;
constexpr Millis kCongestedDelay = std::chrono::seconds(4);
// The link may be another one by now, so a new stream starts well below what the last had reached.
constexpr size_t kShareAfterReconnect = 4;
constexpr size_t kMostAfterReconnect = size_t{64} * 1024;

}  // namespace

SendWindow::SendWindow(const ReplicationConfig& config, size_t capacity, LinkMeasure& measure)
    : config_(config), capacity_(capacity), measure_(measure) {
  const size_t last = measure.flight_bytes;
  measure.flight_bytes = std::clamp(
      last / kShareAfterReconnect, std::min(last, LinkMeasure().flight_bytes), kMostAfterReconnect);
}

size_t SendWindow::flight_limit() const {
  size_t limit = measure_.flight_bytes;
  if (allowed_bytes_ != 0) limit = std::min(limit, allowed_bytes_);
  if (allowed_rate_ != 0) limit = std::min(limit, allowed_rate_);
  return std::max(limit, kMinFlightBytes);
}

size_t SendWindow::batch_bytes() const {
  // With fewer than two in flight, the link would be idle for each round trip.
  const size_t least =
      acknowledged_ == 0 ? 0 : std::min(kWorthwhileBatchBytes, flight_limit() * 2 / 3);
  return std::min(std::max(flight_limit() / kBatchesInFlight, least), config_.max_batch_bytes);
}

std::optional<Instant> SendWindow::oldest() const {
  if (in_flight_.empty()) return std::nullopt;
  return in_flight_.front().committed;
}

void SendWindow::Allow(const v1::Allowance& allowance) {
  allowed_bytes_ = allowance.backfill_bytes_in_flight();
  allowed_rate_ = allowance.backfill_bytes_per_second();
}

void SendWindow::NoteSent(Lane lane, size_t bytes, Instant committed, Instant now) {
  in_flight_.push_back({lane, bytes, committed, now, delivered_});
  used_ += bytes;
  if (lane != Lane::kBackfill) return;
  backfill_used_ += bytes;
  if (allowed_rate_ == 0) return;
  const Seconds cost(static_cast<double>(bytes) / static_cast<double>(allowed_rate_));
  paced_until_ = std::max(paced_until_, now) + std::chrono::duration_cast<Duration>(cost);
}

absl::Status SendWindow::Acknowledge(uint64_t batches, Duration held, Instant now) {
  if (batches < acknowledged_ || batches > sent()) {
    return absl::InvalidArgumentError("an acknowledgement names a batch that is not in flight");
  }
  if (batches == acknowledged_) return absl::OkStatus();
  Batch last;
  size_t backfill_bytes = 0;
  for (; acknowledged_ < batches; ++acknowledged_) {
    last = in_flight_.front();
    in_flight_.pop_front();
    used_ -= last.bytes;
    delivered_ += last.bytes;
    if (last.lane == Lane::kBackfill) backfill_bytes += last.bytes;
  }
  backfill_used_ -= backfill_bytes;
  Adapt(last, backfill_bytes,
        std::max<Duration>(now - last.sent - held, std::chrono::microseconds(1)), held);
  return absl::OkStatus();
}

void SendWindow::Adapt(const Batch& last, size_t backfill_bytes, Duration delay, Duration held) {
  shortest_delay_ = std::min(shortest_delay_, delay);
  const double carried = static_cast<double>(delivered_ - last.delivered_before);
  std::optional<size_t>& congested = measure_.congested_bytes;
  if (const Duration bearable = shortest_delay_ + kCongestedDelay; delay > bearable) {
    congested = static_cast<size_t>(carried * (Seconds(bearable) / Seconds(delay)));
  } else if (congested && delay < shortest_delay_ + kCongestedDelay / 2) {
    congested = std::min(2 * *congested + kMinFlightBytes, capacity_);
  }
  if (backfill_bytes == 0) return;
  const Seconds worthwhile = Seconds(delay) * (1.5 * kWorthwhileBatchBytes / carried);
  if (worthwhile < kTargetQueueDelay / 4) measure_.is_thin = false;
  measure_.is_thin |= worthwhile > kTargetQueueDelay && delay > shortest_delay_ + kTargetQueueDelay;
  const Seconds target =
      shortest_delay_ + std::clamp<Seconds>(worthwhile, kTargetQueueDelay, kLongestQueueDelay);
  const double per_round_trip =
      carried * (Seconds(shortest_delay_) / (Seconds(delay) + Seconds(held)));
  const auto fitting = static_cast<size_t>(
      std::min({carried * (target / Seconds(delay)), static_cast<double>(capacity_),
                std::max(kEnoughBytes, kEnoughRoundTrips * per_round_trip)}));
  if (delay > target) {
    measure_.flight_bytes = std::min(measure_.flight_bytes, fitting);
  } else {
    // At most doubling in a round trip, since a shaped link lets a first burst through at once.
    measure_.flight_bytes =
        std::max(measure_.flight_bytes, std::min(fitting, measure_.flight_bytes + backfill_bytes));
  }
}

}  // namespace gapless::replication
