#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// Models learn how likely each outcome is: quickly at first, then as a moving average. No outcome
// is ever impossible.
namespace gapless::codec {

// Chances are out of 2^kChanceBits.
inline constexpr int kChanceBits = 15;
inline constexpr int kCertain = 1 << kChanceBits;

class LearningRate {
 public:
  // Out of 2^16: the share of the way that a chance moves towards this outcome.
  int16_t Next() {
    const int16_t rate = kRates[seen_];
    if (seen_ < kMaxSeen) ++seen_;
    return rate;
  }

 private:
  static constexpr int kMaxSeen = 124;
  static constexpr auto kRates = [] {
    std::array<int16_t, kMaxSeen + 1> rates{};
    for (int seen = 0; seen <= kMaxSeen; ++seen) {
      rates[seen] = static_cast<int16_t>(65536 / (seen + 4));
    }
    return rates;
  }();

  uint16_t seen_ = 0;
};

// The loops have fixed lengths and 16-bit lanes, so that each becomes a few vector instructions.
template <size_t kSymbols>
class SymbolModel {
 public:
  // The chance of all symbols below `symbol`, which may be kSymbols.
  uint64_t Start(size_t symbol) const { return static_cast<uint16_t>(starts_[symbol]); }

  // The last symbol whose start, in units, is not above `code`. Each symbol waits for this, so it
  // has a few products that are worked out side by side, and neither a division nor a branch.
  [[gnu::always_inline]] size_t Find(uint64_t code, uint64_t unit) const {
    constexpr size_t kGroups = kSymbols > 8 ? 4 : 1;
    constexpr size_t kPerGroup = kSymbols / kGroups;
    static_assert(kGroups * kPerGroup == kSymbols);
    size_t group = 0;
#pragma GCC unroll 8
    for (size_t i = 1; i < kGroups; ++i) group += unit * Start(i * kPerGroup) <= code ? 1 : 0;
    const size_t first = group * kPerGroup;
    size_t symbol = first;
#pragma GCC unroll 8
    for (size_t i = 1; i < kPerGroup; ++i) symbol += unit * Start(first + i) <= code ? 1 : 0;
    return symbol;
  }

  void Learn(size_t symbol) {
    const int16_t rate = rate_.Next();
    for (size_t i = 0; i < kSymbols; ++i) {
      const auto gap = static_cast<int16_t>(kTargets[symbol][i] - starts_[i]);
      starts_[i] = static_cast<int16_t>(starts_[i] + ((gap * rate) >> 16));
    }
  }

 private:
  // For each symbol, the starts that leave every other one the least chance.
  static constexpr auto kTargets = [] {
    std::array<std::array<int16_t, kSymbols>, kSymbols> targets{};
    for (size_t symbol = 0; symbol < kSymbols; ++symbol) {
      for (size_t i = 0; i < kSymbols; ++i) {
        targets[symbol][i] = static_cast<int16_t>(i <= symbol ? i : kCertain - kSymbols + i);
      }
    }
    return targets;
  }();
  static constexpr auto kEvenStarts = [] {
    std::array<int16_t, kSymbols + 1> starts{};
    for (size_t i = 0; i <= kSymbols; ++i)
      starts[i] = static_cast<int16_t>(i * kCertain / kSymbols);
    return starts;
  }();

  std::array<int16_t, kSymbols + 1> starts_ = kEvenStarts;
  LearningRate rate_;
};

// A SymbolModel<2> in less space and time.
class BitModel {
 public:
  uint64_t chance_of_zero() const { return chance_of_zero_; }

  void Learn(bool bit) {
    const int gap = (bit ? 1 : kCertain - 1) - chance_of_zero_;
    chance_of_zero_ += (gap * rate_.Next()) >> 16;
  }

 private:
  uint16_t chance_of_zero_ = kCertain / 2;
  LearningRate rate_;
};

}  // namespace gapless::codec
