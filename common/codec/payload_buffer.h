#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/codec/payload_model.h"
#include "common/model/sample.h"

namespace gapless::codec {

// The unsealed payloads of one series, compressed in memory. It is never stored or sent. The
// series' SeriesBuffer has the times, each with the place of its payload here for a value.
class PayloadBuffer {
 public:
  // Gives the value for the SeriesBuffer. A stale marker has an empty payload.
  uint64_t Append(std::string_view payload);

  // Turns the points of the SeriesBuffer into the series' own.
  void Resolve(Column& column) const;

  size_t heap_bytes() const { return bytes_.capacity() + track_.bytes(); }
  // The sizes of its payloads together, once they are decoded.
  size_t payload_bytes() const { return payload_bytes_; }

 private:
  // Each payload is a size and a stream of its own, since a model is too large to keep for a
  // series.
  std::string bytes_;
  size_t count_ = 0;
  size_t payload_bytes_ = 0;
  PayloadTrack track_;
};

}  // namespace gapless::codec
