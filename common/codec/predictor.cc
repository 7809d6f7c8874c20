#include "common/codec/predictor.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "common/codec/bits.h"

namespace gapless::codec {
namespace {

constexpr size_t kMedianSamples = 31;
constexpr size_t kWindows = 16;
constexpr size_t kWindowNumbers = 18;
// A predictor that starts in mid-sequence guesses its first numbers badly, so they are not counted.
constexpr size_t kWarmUpNumbers = 2;

// How far `offset` lies from the nearest multiple of `period`.
uint64_t OffGrid(uint64_t offset, uint64_t period) {
  if (Magnitude(offset) <= period / 2 || period == 0) return offset;
  const uint64_t distance = (Magnitude(offset) + period / 2) % period - period / 2;
  return Signed(offset) < 0 ? 0 - distance : distance;
}

// Calls `visit(item, guess)` for each item. It returns the number that the item stands for.
template <typename Item, typename Visit>
void Walk(const Predictor predictor, std::span<Item> items, Visit visit) {
  uint64_t guess = predictor.first;
  uint64_t last = 0;
  switch (predictor.kind) {
    case Predictor::kDelta:
      for (Item& item : items) guess = visit(item, guess) + predictor.first;
      break;
    case Predictor::kLevel:
      for (Item& item : items) visit(item, guess);
      break;
    case Predictor::kGrid:
      for (Item& item : items) {
        const uint64_t miss = visit(item, guess) - guess;
        if (miss != 0) guess += miss - OffGrid(miss, predictor.period);
        guess += predictor.period;
      }
      break;
    case Predictor::kSlope:
      for (Item& item : items) {
        const uint64_t number = visit(item, guess);
        guess = 2 * number - std::exchange(last, number);
      }
      break;
  }
}

// The median of `of(i)` over a sample of i in [1, size).
template <typename Of>
uint64_t Median(size_t size, Of of) {
  std::array<int64_t, kMedianSamples> sample{};
  const size_t count = std::min(size - 1, kMedianSamples);
  for (size_t i = 0; i < count; ++i) sample[i] = Signed(of(1 + i * (size - 1) / count));
  std::nth_element(sample.begin(), sample.begin() + count / 2, sample.begin() + count);
  return sample[count / 2];
}

size_t SampledBits(const Predictor& predictor, std::span<const uint64_t> numbers) {
  const size_t stride = std::max(numbers.size() / kWindows, kWindowNumbers);
  size_t bits = 0;
  for (size_t start = 0; start < numbers.size(); start += stride) {
    size_t seen = 0;
    Walk(predictor, numbers.subspan(start, std::min(kWindowNumbers, numbers.size() - start)),
         [&](uint64_t number, uint64_t guess) {
           if (++seen > kWarmUpNumbers)
             bits += Width(Magnitude(number - guess)) + (number != guess);
           return number;
         });
  }
  return bits;
}

}  // namespace

Predictor Predictor::Fit(std::span<const uint64_t> numbers) {
  const size_t size = numbers.size();
  const uint64_t step = Median(size, [&](size_t i) { return numbers[i] - numbers[i - 1]; });
  Predictor best{kDelta, step};
  size_t best_bits = SampledBits(best, numbers);
  if (best_bits == 0) return best;
  const auto consider = [&](const Predictor& predictor) {
    const size_t bits = SampledBits(predictor, numbers);
    if (bits >= best_bits) return;
    best = predictor;
    best_bits = bits;
  };
  consider({kLevel, Median(size, [&](size_t i) { return numbers[i]; })});
  consider({kSlope, step});
  if (Signed(step) > 1) {
    const uint64_t phase = Median(size, [&](size_t i) { return OffGrid(numbers[i], step); });
    consider({kGrid, phase + step, step});
  }
  return best;
}

void Predictor::Subtract(std::span<uint64_t> numbers) const {
  Walk(*this, numbers,
       [](uint64_t& number, uint64_t guess) { return std::exchange(number, number - guess); });
}

void Predictor::Add(std::span<uint64_t> residuals) const {
  Walk(*this, residuals, [](uint64_t& residual, uint64_t guess) { return residual += guess; });
}

}  // namespace gapless::codec
