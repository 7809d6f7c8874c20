#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "common/model/sample.h"

namespace gapless::status_page {

// Finds where a series is absent. Nothing records a series' interval, and it may change. So the
// series counts as absent where two samples are much further apart than those before them and those
// after them usually are.
class Cadence {
 public:
  // Takes the first of `ahead`, which are the next samples in order of time. Returns whether
  // samples are missing before it.
  bool Take(std::span<const Point> ahead);

 private:
  static constexpr size_t kNeighbours = 5;

  bool FollowsAbsence(Millis distance, std::span<const Point> ahead) const;

  std::optional<Time> previous_;
  std::array<Millis, kNeighbours> distances_{};  // The latest, as a ring.
  size_t distance_count_ = 0;
  bool follows_absence_ = false;  // Of the previous sample.
};

}  // namespace gapless::status_page
