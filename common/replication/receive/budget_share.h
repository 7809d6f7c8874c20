#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "common/replication/rate_meter.h"

// The children that are catching up share --max-backfill-rate equally, so each that finishes speeds
// up the others. A child's present pace alone would overstate its time left.
namespace gapless::replication {

// Watches how much of its allowed rate a stream's backfill uses.
class AllowanceMeter {
 public:
  // `allowed_rate` is in bytes a second, and 0 for no limit.
  void NoteBackfill(size_t bytes, size_t allowed_rate, Instant arrived);

  double BytesPerSecond(Instant now) const { return bytes_.PerSecond(now); }
  // From 0 to 1: the share of the time for which the rate limit has lately held the sender back.
  double used() const { return paced_seconds_ / (paced_seconds_ + idle_seconds_); }

 private:
  RateMeter bytes_;
  std::optional<Instant> paced_until_;
  double paced_seconds_ = 0;
  double idle_seconds_ = 1e-9;
};

// One child that has a share of the budget.
struct BudgetShare {
  std::optional<double>* seconds_left = nullptr;
  double bytes_per_second = 0;
  double used = 0;  // As in AllowanceMeter.
};

// Turns each time left at the present pace into the time left as the others finish. A child that
// leaves much of its share unused has another limit, such as its link, and keeps its estimate.
void ForeseeFreedShares(double budget_bytes_per_second, std::span<const BudgetShare> shares);

}  // namespace gapless::replication
