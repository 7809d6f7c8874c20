#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "absl/status/status.h"
#include "common/replication/config.h"

namespace gapless::replication {

// The send buffer: batches that were sent and are not acknowledged, wherever they sit. Live rows
// wait behind all of them, so backfill is held to what the link carries in under a second.
class SendWindow {
 public:
  using Duration = Instant::duration;

  SendWindow(const ReplicationConfig& config, size_t capacity)
      : config_(config), capacity_(capacity) {}

  bool HasRoomForLive() const { return used_ + config_.max_message_bytes <= capacity_; }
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
  std::deque<Batch> in_flight_;
  uint64_t acknowledged_ = 0;
  uint64_t delivered_ = 0;
  size_t used_ = 0;
  size_t backfill_used_ = 0;

  // It starts at what the thinnest link carries in a few seconds, and doubles with each round trip.
  size_t link_limit_ = size_t{4} * 1024;
  Duration shortest_delay_ = Duration::max();
  size_t allowed_bytes_ = 0;
  size_t allowed_rate_ = 0;
  Instant paced_until_;
};

}  // namespace gapless::replication
