#include "child-svc/netdata/stored_value.h"

#include <algorithm>
#include <cmath>

namespace gapless::child::netdata {

double RoundAsAgent(double value) {
  constexpr double kLargestDigits = (1 << 24) - 1;
  constexpr int kMostShifts = 7;
  // Shifting step by step, as the agent does, decides a tie the same way.
  double digits = std::abs(value);
  double scale = 1;
  const bool is_large = digits > kLargestDigits;
  const double base = digits / 1e7 > kLargestDigits ? 100 : 10;
  for (int shifts = 0; shifts < kMostShifts; ++shifts) {
    if (is_large ? digits <= kLargestDigits : digits * base > kLargestDigits) break;
    digits = is_large ? digits / base : digits * base;
    scale *= base;
  }
  digits = std::min(std::nearbyint(digits), kLargestDigits);
  if (digits == 0) return 0;
  return std::copysign(is_large ? digits * scale : digits / scale, value);
}

double WithoutNoise(double value) {
  // Noise above the largest integer would cost a digit, and this is far less than a digit.
  return RoundAsAgent(value * (1 - 1e-12));
}

}  // namespace gapless::child::netdata
