#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "common/codec/number_model.h"

namespace gapless::codec {

// What a coder remembers of one count of a histogram.
struct Cell {
  uint64_t number = 0;
  // The moving average of what it gains with each sample, in units of 2^-kRateBits.
  uint64_t rate = 0;
};

// Codes the counts of a histogram against those of the one before. Observations fall into buckets
// in steady proportions, so the total gain comes first, and each bucket is then expected to have
// its usual share of what is left of that.
class CountModel {
 public:
  // Moves `cells` on to `numbers`, which only an encoder has. `last_gain` is the series' too.
  template <typename Coder>
  void Code(Coder& coder, std::span<Cell> cells, uint64_t& last_gain,
            std::span<const uint64_t> numbers) {
    const auto number_at = [&](size_t i) { return Coder::kEncodes ? numbers[i] : 0; };
    const size_t form = coder.Symbol(forms_, Coder::kEncodes ? FormOf(cells, numbers) : 0);
    if (form >= kMoved) {
      int width = 0;
      for (size_t i = 0; i < cells.size(); ++i) {
        const uint64_t step = moves_[width / 4].CodeSigned(coder, number_at(i) - cells[i].number);
        cells[i].number += step;
        width = Width(Magnitude(step));
      }
      return;
    }
    uint64_t gain = 0;
    uint64_t rates = 0;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (form == kAnew) cells[i].number = 0;
      gain += number_at(i) - cells[i].number;
      rates += cells[i].rate + 1;
    }
    const uint64_t step = gains_[Width(last_gain) / 2].CodeSigned(coder, gain - last_gain);
    uint64_t rest = last_gain = LowBits(last_gain + step, kGainBits);
    if (rest == 0) return;
    for (size_t i = 0; i < cells.size(); ++i) {
      Cell& cell = cells[i];
      uint64_t own = rest;
      if (rest != 0 && i + 1 < cells.size()) {
        const uint64_t share = ((cell.rate + 1) << kShareBits) / rates;
        const uint64_t expected = rest * share >> (kShareBits - kRateBits);
        own = std::min(CodeGain(coder, expected, number_at(i) - cell.number), rest);
      }
      rest -= own;
      rates -= cell.rate + 1;
      cell.number += own;
      cell.rate = cell.rate - (cell.rate >> kMemoryBits) + (own << (kRateBits - kMemoryBits));
    }
  }

 private:
  enum Form : uint8_t { kGrown, kAnew, kMoved };

  // With these, no product above overflows.
  static constexpr int kGainBits = 32;
  static constexpr int kRateBits = 8;
  static constexpr int kShareBits = 22;
  static constexpr int kMemoryBits = 5;
  // A gain that is expected to be below 2^kSmallBits is a symbol, unless it reaches kLarge.
  static constexpr int kSmallBits = 3;
  static constexpr uint64_t kLarge = 15;

  static Form FormOf(std::span<const Cell> cells, std::span<const uint64_t> numbers) {
    constexpr uint64_t kLimit = uint64_t{1} << kGainBits;
    uint64_t gain = 0;
    uint64_t total = 0;
    int saved_bits = 0;  // By moving the numbers and not giving them anew.
    for (size_t i = 0; i < cells.size(); ++i) {
      gain += std::min(numbers[i] - cells[i].number, kLimit);
      total += std::min(numbers[i], kLimit);
      // A number is about its square root off its share.
      saved_bits += (Width(numbers[i]) + 1) / 2 - Width(Magnitude(numbers[i] - cells[i].number));
    }
    if (gain < kLimit) return kGrown;
    return total < kLimit && saved_bits <= 0 ? kAnew : kMoved;
  }

  // `expected` is in units of 2^-kRateBits.
  template <typename Coder>
  uint64_t CodeGain(Coder& coder, uint64_t expected, uint64_t gain) {
    const int width = Width(expected);
    if (width > kRateBits + kSmallBits) {
      const uint64_t whole = expected >> kRateBits;
      return whole + misses_[(width - kRateBits) / 2].CodeSigned(coder, gain - whole);
    }
    const size_t half_octaves = 2 * width + (width < 2 ? 0 : LowBits(expected >> (width - 2), 1));
    const uint64_t small = coder.Symbol(small_[half_octaves], std::min(gain, kLarge));
    return small < kLarge ? small : kLarge + excess_.Code(coder, gain - kLarge);
  }

  SymbolModel<4> forms_;
  std::array<NumberModel, 17> moves_;
  std::array<NumberModel, kGainBits / 2 + 1> gains_;
  std::array<NumberModel, kGainBits / 2 + 1> misses_;
  std::array<SymbolModel<kLarge + 1>, size_t{2} * (kRateBits + kSmallBits + 1)> small_;
  NumberModel excess_;
};

}  // namespace gapless::codec
