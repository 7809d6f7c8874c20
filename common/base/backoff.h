#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/base/time.h"

namespace gapless {

// Pauses that grow up to a limit. Peers that failed together would all retry together, so each
// pause is cut by up to a half at random.
class Backoff {
 public:
  Backoff(Millis first, Millis longest, int growth = 2)
      : first_(first), longest_(longest), growth_(growth), next_(first) {}

  // `jitter` is between 0 and 1.
  Millis Next(double jitter) {
    const Millis pause = std::exchange(next_, std::min(growth_ * next_, longest_));
    return std::chrono::duration_cast<Millis>(pause * (1 - jitter / 2));
  }

  void Reset() { next_ = first_; }

 private:
  Millis first_;
  Millis longest_;
  int growth_;
  Millis next_;
};

}  // namespace gapless
