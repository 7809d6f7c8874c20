#include "common/codec/payload_column.h"

#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/codec/payload_model.h"

namespace gapless::codec {

std::string EncodePayloads(std::span<const Point> points, const Payloads& payloads) {
  RangeEncoder encoder;
  BitModel is_stale;
  PayloadModel model;
  PayloadTrack track;
  for (const Point point : points) {
    if (encoder.Bit(is_stale, point.bits == kStaleMarkerBits)) continue;
    const std::string_view payload = payloads.Find(point.bits);
    GAPLESS_CHECK(!payload.empty() && model.Code(encoder, track, payload));
  }
  return std::move(encoder).Finish();
}

bool DecodePayloads(std::string_view bytes, ValueKind kind, Column& column, size_t& bytes_left) {
  RangeDecoder decoder(bytes);
  BitModel is_stale;
  PayloadModel model;
  PayloadTrack track;
  for (Point& point : column.points) {
    point.bits = kStaleMarkerBits;
    if (decoder.Bit(is_stale, false)) continue;
    std::optional<std::string> payload = model.Code(decoder, track, {});
    if (!payload || KindIn(*payload) != kind || payload->size() > bytes_left) return false;
    bytes_left -= payload->size();
    point.bits = column.payloads.Add(*std::move(payload));
  }
  return true;
}

}  // namespace gapless::codec
