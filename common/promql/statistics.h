#pragma once

#include <cmath>
#include <functional>

// Statistics of floats that come one at a time. Each has Add, and a result once it has had one.
namespace gapless::promql {

// What the rounding of a + b loses. It is 0 once the sum is not finite.
inline double LostInSum(double a, double b) {
  const double sum = a + b;
  const double b_in_sum = sum - a;
  const double lost = (a - (sum - b_in_sum)) + (b - b_in_sum);
  return std::isfinite(lost) ? lost : 0;
}

// Keeps what rounding loses, so that 1 + 1e100 - 1e100 is 1.
class Sum {
 public:
  void Add(double value) {
    lost_ += LostInSum(sum_, value);
    sum_ += value;
  }
  void Multiply(double factor) {
    sum_ *= factor;
    lost_ *= factor;
  }

  bool WouldOverflow(double value) const { return std::isinf(sum_ + value); }
  double result() const { return sum_ + lost_; }
  double DividedBy(double count) const { return sum_ / count + lost_ / count; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

// A sum that would overflow goes on multiplied by this. As a power of two, it changes no digit.
inline constexpr double kOverflowScale = 0x1p-64;

class Mean {
 public:
  void Add(double value) {
    if (scale_ == 1 && sum_.WouldOverflow(value)) sum_.Multiply(scale_ = kOverflowScale);
    sum_.Add(value * scale_);
    ++count_;
  }

  double result() const { return sum_.DividedBy(count_) / scale_; }

 private:
  Sum sum_;
  double count_ = 0;
  double scale_ = 1;
};

// NaN is the least or the greatest only where there is nothing else.
template <typename IsBeyond>
class Extreme {
 public:
  void Add(double value) {
    if (IsBeyond()(value, extreme_) || std::isnan(extreme_)) extreme_ = value;
  }

  double result() const { return extreme_; }

 private:
  double extreme_ = NAN;
};

using Minimum = Extreme<std::less<>>;
using Maximum = Extreme<std::greater<>>;

// Of the whole population, by Welford's method.
class Variance {
 public:
  void Add(double value) {
    const double distance = value - mean_.result();
    mean_.Add(distance / ++count_);
    squares_.Add(distance * (value - mean_.result()));
  }

  double result() const { return squares_.result() / count_; }

 private:
  Sum mean_;
  Sum squares_;
  double count_ = 0;
};

class Deviation : public Variance {
 public:
  double result() const { return std::sqrt(Variance::result()); }
};

}  // namespace gapless::promql
