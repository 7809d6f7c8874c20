#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/codec/count_model.h"
#include "common/codec/range_coder.h"
#include "common/codec/value_track.h"
#include "common/model/histogram.h"

namespace gapless::codec {

// What a coder remembers of one series' payloads.
struct PayloadTrack {
  // The memory that it takes, roughly. Both ends of a stream come to the same figure.
  size_t bytes() const;

  Histogram shape;          // The last one, without its sum and its buckets' counts.
  std::vector<Cell> cells;  // The zero bucket, then the positive and the negative ones.
  uint64_t last_gain = 0;
  bool has_bits = false;  // The cells hold the bits of doubles, and not whole numbers.
  ValueTrack value;       // The sum, or an exemplar's value.
  std::string labels;     // The last exemplar's, packed.
};

// Codes payloads against the last of their series, as docs/block-format.md describes. Blocks,
// frames and the head all use it.
class PayloadModel {
 public:
  PayloadModel();
  ~PayloadModel();

  // Both give the payload, and move `track` on to it. The decoder ignores the one that it is given.
  // It is safe on any bytes, and gives nothing unless they hold a valid value.
  std::optional<std::string> Code(RangeEncoder& encoder, PayloadTrack& track,
                                  std::string_view payload);
  std::optional<std::string> Code(RangeDecoder& decoder, PayloadTrack& track,
                                  std::string_view payload);

 private:
  class Models;

  std::unique_ptr<Models> models_;
};

}  // namespace gapless::codec
