#include "common/codec/series_buffer.h"

#include <algorithm>
#include <functional>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <ranges>
#include <string>
#include <utility>

#include "common/codec/bit_stream.h"
#include "common/codec/decimal.h"
#include "common/codec/payload_model.h"

namespace gapless::codec {
namespace {

void WriteChange(BitWriter& out, const ValueTrack& track, const ValueTrack::Change& change) {
  const bool is_unusual = change.scale != track.scale() || change.correction != 0;
  out.Bits(is_unusual, 1);
  if (is_unusual) {
    out.Number(change.correction, 0);
    out.Bits(change.scale != track.scale(), 1);
  }
  if (change.scale != track.scale()) {
    out.Bits(change.scale.digits, kDigitsBits);
    out.Bits(change.scale.shift, ValueTrack::kShiftBits);
  }
  out.Number(change.residual, track.width());
}

ValueTrack::Change ReadChange(BitReader& in, const ValueTrack& track) {
  ValueTrack::Change change{track.scale()};
  if (in.Bits(1) != 0) {
    change.correction = in.Number(0);
    if (in.Bits(1) != 0) {
      change.scale.digits = in.Bits(kDigitsBits);
      change.scale.shift = in.Bits(ValueTrack::kShiftBits);
    }
  }
  change.residual = in.Number(track.width());
  return change;
}

}  // namespace

// Each payload is a size and a stream of its own, since a model is too large to keep for a series.
struct SeriesBuffer::PayloadList {
  std::string bytes;
  size_t count = 0;
  size_t decoded_bytes = 0;
  PayloadTrack track;
};

SeriesBuffer::SeriesBuffer() = default;
SeriesBuffer::SeriesBuffer(SeriesBuffer&&) noexcept = default;
SeriesBuffer& SeriesBuffer::operator=(SeriesBuffer&&) noexcept = default;
SeriesBuffer::~SeriesBuffer() = default;

SeriesBuffer::SeriesBuffer(const SeriesBuffer& other)
    : words_(other.words_),
      track_(other.track_),
      payloads_(other.payloads_ ? std::make_unique<PayloadList>(*other.payloads_) : nullptr) {}

// One point off the grid is jitter. A second in a row starts a new grid.
void SeriesBuffer::Track::MoveTo(int64_t next_time) {
  const int64_t miss = next_time - GuessTime();
  if (miss != 0 && lateness != 0) {
    interval = static_cast<int32_t>(next_time - time);
    lateness = 0;
  } else {
    lateness = static_cast<int16_t>(std::clamp<int64_t>(miss, INT16_MIN, INT16_MAX));
  }
  time = next_time;
}

void SeriesBuffer::Append(Point point) {
  const int64_t time = ToUnixMillis(point.time);
  if (time != track_.GuessTime() || point.bits != track_.value.Guess() ||
      track_.hits == UINT16_MAX) {
    WriteMiss(point);
    return;
  }
  track_.time = time;
  track_.lateness = 0;
  track_.value.AcceptGuess();
  ++track_.hits;
}

[[gnu::noinline]] void SeriesBuffer::WriteMiss(Point point) {
  BitWriter out(words_);
  out.Small(track_.hits);
  track_.hits = 0;
  out.Number(ToUnixMillis(point.time) - track_.GuessTime(), 0);
  track_.MoveTo(ToUnixMillis(point.time));
  const bool is_guessed = point.bits == track_.value.Guess();
  out.Bits(is_guessed, 1);
  if (is_guessed) {
    track_.value.AcceptGuess();
    return;
  }
  const ValueTrack::Change change = track_.value.ChangeTo(point.bits);
  WriteChange(out, track_.value, change);
  track_.value.Apply(change);
}

void SeriesBuffer::Append(Time time, std::string_view payload) {
  if (!payloads_) payloads_ = std::make_unique<PayloadList>();
  PayloadList& list = *payloads_;
  Append({time, ToBits(static_cast<double>(list.count++))});
  list.decoded_bytes += payload.size();
  RangeEncoder encoder;
  if (encoder.Digit(!payload.empty(), 1) != 0) PayloadModel().Code(encoder, list.track, payload);
  const std::string coded = std::move(encoder).Finish();
  protozero::add_varint_to_buffer(&list.bytes, coded.size());
  list.bytes += coded;
}

size_t SeriesBuffer::payload_bytes() const { return payloads_ ? payloads_->decoded_bytes : 0; }

size_t SeriesBuffer::PayloadHeapBytes() const {
  return payloads_->bytes.capacity() + payloads_->track.bytes();
}

Column SeriesBuffer::Decode(DimensionId dimension) const {
  Column column{dimension, DecodePoints()};
  if (!payloads_) return column;
  std::vector<uint64_t> keys(payloads_->count, kStaleMarkerBits);
  PayloadTrack track;
  const char* next = payloads_->bytes.data();
  const char* const end = next + payloads_->bytes.size();
  for (uint64_t& key : keys) {
    const size_t size = protozero::decode_varint(&next, end);
    RangeDecoder decoder({std::exchange(next, next + size), size});
    if (decoder.Digit(0, 1) == 0) continue;
    key = column.payloads.Add(PayloadModel().Code(decoder, track, {}).value());
  }
  for (Point& point : column.points) point.bits = keys[static_cast<size_t>(FromBits(point.bits))];
  return column;
}

std::vector<Point> SeriesBuffer::DecodePoints() const {
  std::vector<Point> points;
  points.reserve(track_.hits + words_.size());
  Track track;
  const auto add_hits = [&](size_t hits) {
    for (; hits > 0; --hits) {
      track.MoveTo(track.GuessTime());
      track.value.AcceptGuess();
      points.push_back({FromUnixMillis(track.time), track.value.bits()});
    }
  };
  for (BitReader in(words_); !in.at_end();) {
    add_hits(in.Small());
    track.MoveTo(track.GuessTime() + Signed(in.Number(0)));
    if (in.Bits(1) != 0) {
      track.value.AcceptGuess();
    } else {
      track.value.Apply(ReadChange(in, track.value));
    }
    points.push_back({FromUnixMillis(track.time), track.value.bits()});
  }
  add_hits(track_.hits);
  if (std::ranges::adjacent_find(points, std::greater_equal(), &Point::time) != points.end()) {
    std::ranges::stable_sort(points, {}, &Point::time);
    const auto superseded = std::ranges::unique(std::views::reverse(points), {}, &Point::time);
    points.erase(points.begin(), superseded.begin().base());
  }
  return points;
}

}  // namespace gapless::codec
