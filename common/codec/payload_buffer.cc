#include "common/codec/payload_buffer.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <utility>
#include <vector>

namespace gapless::codec {

uint64_t PayloadBuffer::Append(std::string_view payload) {
  payload_bytes_ += payload.size();
  RangeEncoder encoder;
  if (encoder.Digit(!payload.empty(), 1) != 0) PayloadModel().Code(encoder, track_, payload);
  const std::string coded = std::move(encoder).Finish();
  protozero::add_varint_to_buffer(&bytes_, coded.size());
  bytes_ += coded;
  // A value that rises steadily takes no room.
  return ToBits(static_cast<double>(count_++));
}

void PayloadBuffer::Resolve(Column& column) const {
  std::vector<uint64_t> keys(count_, kStaleMarkerBits);
  PayloadTrack track;
  const char* next = bytes_.data();
  for (uint64_t& key : keys) {
    const size_t size = protozero::decode_varint(&next, bytes_.data() + bytes_.size());
    RangeDecoder decoder({std::exchange(next, next + size), size});
    if (decoder.Digit(0, 1) == 0) continue;
    key = column.payloads.Add(PayloadModel().Code(decoder, track, {}).value());
  }
  for (Point& point : column.points) point.bits = keys[static_cast<size_t>(FromBits(point.bits))];
}

}  // namespace gapless::codec
