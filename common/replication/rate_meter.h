#pragma once

#include <chrono>
#include <cmath>
#include <optional>

#include "common/base/time.h"

namespace gapless::replication {

// An amount per second, averaged over the last few seconds.
class RateMeter {
 public:
  RateMeter() = default;

  void Add(double amount, Instant now) {
    if (IsIdle(now)) *this = RateMeter(now);
    sum_ = sum_ * Decay(now - updated_) + amount;
    updated_ = now;
  }

  double PerSecond(Instant now) const {
    if (IsIdle(now)) return 0;
    // A young meter has seen only a part of its memory's span.
    const double seen = 1 - Decay(now - started_ + kHeadStart);
    return sum_ * Decay(now - updated_) / (kMemory.count() * seen);
  }

  // How long `remaining` will take at this rate, if anything remains and anything moves.
  std::optional<double> SecondsFor(double remaining, Instant now) const {
    const double rate = PerSecond(now);
    return remaining > 0 && rate > 0 ? std::optional(remaining / rate) : std::nullopt;
  }

 private:
  static constexpr std::chrono::duration<double> kMemory{4};
  static constexpr Millis kHeadStart{250};

  explicit RateMeter(Instant now) : started_(now), updated_(now) {}

  static double Decay(Instant::duration elapsed) { return std::exp(-(elapsed / kMemory)); }
  bool IsIdle(Instant now) const { return sum_ == 0 || now - updated_ > 4 * kMemory; }

  Instant started_;
  Instant updated_;
  double sum_ = 0;
};

}  // namespace gapless::replication
