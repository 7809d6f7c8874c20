#include "common/codec/value_column.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "common/codec/decimal.h"
#include "common/codec/sequence.h"

namespace gapless::codec {
namespace {

constexpr size_t kSampledChanges = 32;

// Fewer bytes decode so quickly that a mark is not worth its byte.
constexpr size_t kMinMarkedBytes = 128;

// What it costs to have a correction at all, beyond its width.
constexpr size_t kCorrectionBits = 4;

// A value is stored as the nearest decimal, and its distance from that decimal in ulps. For a value
// that is near no decimal, such as a NaN, `correction` holds the value's own bits.
struct SplitValue {
  uint64_t whole = 0;
  uint64_t correction = 0;
};

bool IsUlps(uint64_t correction) { return Magnitude(correction) < uint64_t{1} << 32; }

// A value far from any decimal keeps `last_whole`, so that it leaves the wholes smooth.
inline SplitValue Split(uint64_t bits, int digits, uint64_t last_whole) {
  const uint64_t whole = ToWhole(bits, digits);
  const uint64_t correction = bits - FromWhole(whole, digits);
  if (IsUlps(correction)) return {whole, correction};
  return {IsUlps(bits) ? 0 : last_whole, bits};
}

uint64_t Join(SplitValue split, int digits) {
  if (!IsUlps(split.correction)) return split.correction;
  return FromWhole(split.whole, digits) + split.correction;
}

struct Change {
  uint64_t from = 0;
  uint64_t to = 0;
};

// The first value, and changes from all over the column. Each stretch gives its first one.
std::vector<Change> SampleChanges(std::span<const Point> points) {
  std::vector<Change> changes{{points.front().bits, points.front().bits}};
  const size_t stride = points.size() / kSampledChanges + 1;
  for (auto rest = points; rest.size() > 1;) {
    const auto it = std::ranges::adjacent_find(rest, std::not_equal_to(), &Point::bits);
    if (it == rest.end()) break;
    changes.push_back({it[0].bits, it[1].bits});
    rest = rest.subspan(std::min<size_t>(it - rest.begin() + stride, rest.size()));
  }
  return changes;
}

struct Estimate {
  size_t bits = 0;
  bool is_exact = true;
};

Estimate EstimateCost(std::span<const Change> changes, int digits) {
  Estimate estimate;
  uint64_t steps = 0;
  size_t moves = 0;
  for (const Change& change : changes) {
    const uint64_t from = Split(change.from, digits, 0).whole;
    const auto [to, correction] = Split(change.to, digits, from);
    estimate.bits += Width(Magnitude(to - from));
    steps |= to - from;
    moves += static_cast<size_t>(to != from);
    if (correction == 0) continue;
    estimate.bits += Width(Magnitude(correction)) + kCorrectionBits;
    estimate.is_exact = false;
  }
  // Zeros that end every step go into the sequence's unit.
  estimate.bits -= moves * std::countr_zero(steps);
  return estimate;
}

int ChooseDigits(std::span<const Change> changes) {
  int best = kBinary;
  size_t best_bits = SIZE_MAX;
  for (int digits = 0; digits <= kBinary; ++digits) {
    const Estimate estimate = EstimateCost(changes, digits);
    if (estimate.bits < best_bits) {
      best = digits;
      best_bits = estimate.bits;
    }
    // More digits would only add zeros.
    if (estimate.is_exact) digits = std::max(digits, kMaxDigits);
  }
  return best;
}

}  // namespace

std::string EncodeValues(std::span<const Point> points) {
  const std::vector<Change> changes = SampleChanges(points);
  // The code of a constant does not depend on its count.
  if (changes.size() == 1) points = points.first(1);
  const int digits = ChooseDigits(changes);
  std::vector<uint64_t> wholes(points.size());
  std::vector<uint64_t> corrections(points.size());
  SplitValue split;
  for (size_t i = 0; i < points.size(); ++i) {
    split = Split(points[i].bits, digits, split.whole);
    wholes[i] = split.whole;
    corrections[i] = split.correction;
  }
  RangeEncoder encoder;
  encoder.Digit(digits, kDigitsBits);
  EncodeSequence(encoder, wholes);
  EncodeSequence(encoder, corrections);
  std::string bytes = std::move(encoder).Finish();
  // The coder never ends in a zero, and reads zeros past its end, so that byte is free for a mark.
  if (bytes.size() >= kMinMarkedBytes &&
      std::ranges::count(points, kStaleMarkerBits, &Point::bits) == 0) {
    bytes += '\0';
  }
  return bytes;
}

bool AreFreeOfStaleMarkers(std::string_view bytes) { return bytes.ends_with('\0'); }

void DecodeValues(std::string_view bytes, std::span<Point> points) {
  RangeDecoder decoder(bytes);
  const auto digits = static_cast<int>(decoder.Digit(0, kDigitsBits));
  const std::vector<uint64_t> wholes = DecodeSequence(decoder, points.size());
  const std::vector<uint64_t> corrections = DecodeSequence(decoder, points.size());
  const size_t varying = std::max(wholes.size(), corrections.size());
  uint64_t bits = 0;
  for (size_t i = 0; i < varying; ++i) {
    bits = Join(
        {wholes[std::min(i, wholes.size() - 1)], corrections[std::min(i, corrections.size() - 1)]},
        digits);
    points[i].bits = bits;
  }
  for (Point& point : points.subspan(varying)) point.bits = bits;
}

}  // namespace gapless::codec
