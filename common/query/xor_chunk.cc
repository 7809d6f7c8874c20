#include "common/query/xor_chunk.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "common/query/bit_string.h"

namespace gapless::query {
namespace {

void PutStepChange(int64_t change, BitString& out) {
  if (change == 0) return out.Put(0, 1);
  int ones = 1;
  for (const int bits : {14, 17, 20}) {
    // The range is lopsided: it has the highest value and lacks the lowest.
    const int64_t half = int64_t{1} << (bits - 1);
    if (-half < change && change <= half) {
      out.Put((uint64_t{1} << (ones + 1)) - 2, ones + 1);
      return out.Put(static_cast<uint64_t>(change), bits);
    }
    ++ones;
  }
  out.Put(0b1111, 4);
  out.Put(static_cast<uint64_t>(change), 64);
}

// The zeros around the bits that the last explicit difference had.
struct Window {
  int leading = 0;
  int trailing = 0;
};

void PutDifference(uint64_t difference, std::optional<Window>& window, BitString& out) {
  if (difference == 0) return out.Put(0, 1);
  const Window own{std::min(std::countl_zero(difference), 31), std::countr_zero(difference)};
  if (window && own.leading >= window->leading && own.trailing >= window->trailing) {
    out.Put(0b10, 2);
  } else {
    window = own;
    out.Put(0b11, 2);
    out.Put(own.leading, 5);
    out.Put(64 - own.leading - own.trailing, 6);  // 64 wraps to 0, as readers expect.
  }
  out.Put(difference >> window->trailing, 64 - window->leading - window->trailing);
}

}  // namespace

std::string EncodeXorChunk(std::span<const Point> points) {
  BitString out;
  out.Put(points.size(), 16);
  // Times are positive, so their zigzag form is their double.
  out.PutVarint(2 * static_cast<uint64_t>(ToUnixMillis(points[0].time)));
  out.Put(points[0].bits, 64);
  std::optional<Window> window;
  for (size_t i = 1; i < points.size(); ++i) {
    const Millis step = points[i].time - points[i - 1].time;
    if (i == 1) {
      out.PutVarint(step.count());
    } else {
      PutStepChange((step - (points[i - 1].time - points[i - 2].time)).count(), out);
    }
    PutDifference(points[i].bits ^ points[i - 1].bits, window, out);
  }
  return std::move(out).Take();
}

}  // namespace gapless::query
