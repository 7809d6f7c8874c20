#include "common/query/histogram_chunk.h"

#include <array>
#include <utility>

#include "common/model/sample.h"
#include "common/query/bit_string.h"

namespace gapless::query {
namespace {

// The count of ones before a number chooses its width.
void PutVarbit(uint64_t number, bool is_signed, BitString& out) {
  if (number == 0) return out.Put(0, 1);
  for (const int bits : {3, 6, 9, 12, 18, 25, 56}) {
    // A signed range is lopsided: it has the highest value and lacks the lowest.
    const uint64_t below_zero = is_signed ? (uint64_t{1} << (bits - 1)) - 1 : 0;
    out.Put(1, 1);
    if (number + below_zero < uint64_t{1} << bits) {
      out.Put(0, 1);
      return out.Put(number, bits);
    }
  }
  out.Put(1, 1);
  out.Put(number, 64);
}

void PutSignedVarbit(int64_t number, BitString& out) {
  PutVarbit(static_cast<uint64_t>(number), /*is_signed=*/true, out);
}

void PutChunkLayout(const Histogram& histogram, BitString& out) {
  constexpr uint8_t kThresholdFollows = 255;
  out.Put(kThresholdFollows, 8);
  out.Put(ToBits(histogram.zero_threshold), 64);
  PutSignedVarbit(histogram.schema, out);
  for (const Buckets* side : {&histogram.positive, &histogram.negative}) {
    PutVarbit(side->spans.size(), /*is_signed=*/false, out);
    for (const auto [offset, length] : side->spans) {
      PutVarbit(length, /*is_signed=*/false, out);
      PutSignedVarbit(offset, out);
    }
  }
  if (histogram.schema != kCustomBucketsSchema) return;
  PutVarbit(histogram.custom_values.size(), /*is_signed=*/false, out);
  for (const double bound : histogram.custom_values) {
    out.Put(0, 1);  // It is given in full.
    out.Put(ToBits(bound), 64);
  }
}

}  // namespace

std::string EncodeHistogramChunk(Time time, const Histogram& histogram) {
  constexpr std::array<uint8_t, 4> kResetHeaders{0x00, 0x80, 0x40, 0xc0};  // By ResetHint.
  BitString out;
  out.Put(1, 16);
  out.Put(kResetHeaders.at(static_cast<size_t>(histogram.reset_hint)), 8);
  PutChunkLayout(histogram, out);
  PutSignedVarbit(ToUnixMillis(time), out);
  for (const uint64_t count : {histogram.count, histogram.zero_count}) {
    histogram.is_float ? out.Put(count, 64) : PutVarbit(count, /*is_signed=*/false, out);
  }
  out.Put(ToBits(histogram.sum), 64);
  for (const Buckets* side : {&histogram.positive, &histogram.negative}) {
    uint64_t last = 0;
    for (const uint64_t count : side->counts) {
      histogram.is_float ? out.Put(count, 64)
                         : PutVarbit(count - std::exchange(last, count), /*is_signed=*/true, out);
    }
  }
  return std::move(out).Take();
}

}  // namespace gapless::query
