#include "parent-svc/status_page/cadence.h"

#include <algorithm>

namespace gapless::status_page {
namespace {

// Between the jitter of a scrape and one missed sample.
bool IsMuchLonger(Millis distance, Millis usual) { return 4 * distance > 7 * usual; }

// Zero for none, so that two samples alone are never joined.
Millis LowerMedian(std::span<Millis> distances) {
  if (distances.empty()) return Millis(0);
  std::ranges::sort(distances);
  return distances[(distances.size() - 1) / 2];
}

}  // namespace

bool Cadence::FollowsAbsence(Millis distance, std::span<const Point> ahead) const {
  if (!follows_absence_ && distance_count_ > 0 &&
      !IsMuchLonger(distance, distances_[(distance_count_ - 1) % kNeighbours])) {
    return false;
  }
  std::array<Millis, kNeighbours> before = distances_;
  std::array<Millis, kNeighbours> after{};
  const size_t after_count = std::min(ahead.size() - 1, kNeighbours);
  for (size_t i = 0; i < after_count; ++i) after[i] = ahead[i + 1].time - ahead[i].time;
  return IsMuchLonger(
      distance,
      std::max(LowerMedian(std::span(before).first(std::min(distance_count_, kNeighbours))),
               LowerMedian(std::span(after).first(after_count))));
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

}  // namespace gapless::status_page
