#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "absl/status/status.h"
#include "common/replication/config.h"

namespace gapless::replication {

// What a sender has measured of the link to one receiver. It outlasts the stream.
struct LinkMeasure {
  // The backfill in flight that fills the link. It starts at what the thinnest link carries in a
  // few seconds, and doubles with each round trip.
  size_t flight_bytes = size_t{4} * 1024;
  // With more than this in flight, new rows would be stale when they arrive. Unknown until the link
  // has once been that slow.
  std::optional<size_t> congested_bytes;
  bool is_thin = false;  // Small batches of backfill have queued on it.
};

// The send buffer: batches that were sent and are not acknowledged, wherever they sit. Live rows
// wait behind all of them, so backfill is held to what the link carries in under a second, or in a
// few if it is very thin.
class SendWindow {
 public:
  using Duration = Instant::duration;

  // `measure` must outlive the window.
  SendWindow(const ReplicationConfig& config, size_t capacity, LinkMeasure& measure);

  bool HasRoomForLive() const { return used_ + config_.max_message_bytes <= capacity_; }
  bool IsCongested() const {
    return measure_.congested_bytes && used_ - backfill_used_ > *measure_.congested_bytes;
  }
  bool is_link_thin() const { return measure_.is_thin; }
  bool HasRoomForBackfill() const {
    return 2 * used_ < capacity_ && backfill_used_ < flight_limit();
  }
  // The receiver's rate limit allows no backfill before then.
  Instant paced_until() const { return paced_until_; }
  double used_ratio() const { return static_cast<double>(used_) / static_cast<double>(capacity_); }

  // The most backfill that may be in flight.
  size_t flight_limit() const;
  size_t batch_bytes() const;

  uint64_t sent() const { return acknowledged_ + in_flight_.size(); }
  uint64_t acknowledged() const { return acknowledged_; }
  // When the oldest unacknowledged batch was committed, or else sent.
  std::optional<Instant> oldest() const;

  void Allow(const v1::Allowance& allowance);
  void NoteSent(Lane lane, size_t bytes, Instant committed, Instant now);
  // `held` is the part of the round trip that the receiver's disk took.
  absl::Status Acknowledge(uint64_t batches, Duration held, Instant now);

 private:
  struct Batch {
    Lane lane{};
    size_t bytes = 0;
    Instant committed;
    Instant sent;
    uint64_t delivered_before = 0;
  };

  void Adapt(const Batch& last, size_t backfill_bytes, Duration delay, Duration held);

  const ReplicationConfig& config_;
  const size_t capacity_;
  LinkMeasure& measure_;
  std::deque<Batch> in_flight_;
  uint64_t acknowledged_ = 0;
  uint64_t delivered_ = 0;
  size_t used_ = 0;
  size_t backfill_used_ = 0;

  Duration shortest_delay_ = Duration::max();
  size_t allowed_bytes_ = 0;
  size_t allowed_rate_ = 0;
  Instant paced_until_;
};

}  // namespace gapless::replication
