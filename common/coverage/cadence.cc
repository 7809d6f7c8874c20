#include "common/coverage/cadence.h"

#include <algorithm>

namespace gapless::coverage {
namespace {

// Zero for none, so that two samples alone are never joined.
Millis LowerMedian(std::span<Millis> distances) {
  if (distances.empty()) return Millis(0);
  std::ranges::sort(distances);
  return distances[(distances.size() - 1) / 2];
}

}  // namespace

Millis Cadence::UsualBehind() const {
  std::array<Millis, kNeighbours> distances = distances_;
  return LowerMedian(std::span(distances).first(std::min(distance_count_, kNeighbours)));
}

Millis Cadence::UsualAhead(std::span<const Point> ahead) {
  std::array<Millis, kNeighbours> distances{};
  const size_t count = std::min(ahead.size() - 1, kNeighbours);
  for (size_t i = 0; i < count; ++i) distances[i] = ahead[i + 1].time - ahead[i].time;
  return LowerMedian(std::span(distances).first(count));
}

Millis Cadence::ToleranceBehind() const {
  return distance_count_ < 2 ? Millis(0) : Tolerance(UsualBehind());
}

Millis Cadence::ToleranceAhead(std::span<const Point> ahead) {
  return ahead.size() < 3 ? Millis(0) : Tolerance(UsualAhead(ahead));
}

bool Cadence::FollowsAbsence(Millis distance, std::span<const Point> ahead) const {
  if (!follows_absence_ && distance_count_ > 0 &&
      distance <= Tolerance(distances_[(distance_count_ - 1) % kNeighbours])) {
    return false;
  }
  return distance > Tolerance(std::max(UsualBehind(), UsualAhead(ahead)));
}

bool Cadence::Take(std::span<const Point> ahead) {
  if (previous_) {
    const Millis distance = ahead.front().time - *previous_;
    follows_absence_ = FollowsAbsence(distance, ahead);
    distances_[distance_count_++ % kNeighbours] = distance;
  }
  previous_ = ahead.front().time;
  return follows_absence_;
}

}  // namespace gapless::coverage
