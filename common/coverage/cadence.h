#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "common/model/sample.h"

namespace gapless::coverage {

// Finds where a series is absent. Nothing records a series' interval, and it may change. So the
// series counts as absent where two samples are much further apart than those before them and those
// after them usually are.
class Cadence {
 public:
  // Takes the first of `ahead`, which are the next samples in order of time. Returns whether
  // samples are missing before it.
  bool Take(std::span<const Point> ahead);

  // The longest distance that is no absence where samples are usually `usual` apart. It lies
  // between the jitter of a scrape and one missed sample.
  static Millis Tolerance(Millis usual) { return 7 * usual / 4; }
  // By the samples taken last, or by the first of `ahead`. Zero for under three samples.
  Millis ToleranceBehind() const;
  static Millis ToleranceAhead(std::span<const Point> ahead);

  // How many distances on each side it goes by.
  static constexpr size_t kNeighbours = 5;

 private:
  Millis UsualBehind() const;
  static Millis UsualAhead(std::span<const Point> ahead);
  bool FollowsAbsence(Millis distance, std::span<const Point> ahead) const;

  std::optional<Time> previous_;
  std::array<Millis, kNeighbours> distances_{};  // The latest, as a ring.
  size_t distance_count_ = 0;
  bool follows_absence_ = false;  // Of the previous sample.
};

}  // namespace gapless::coverage
