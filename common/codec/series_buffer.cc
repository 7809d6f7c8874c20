#include "common/codec/series_buffer.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "common/codec/bit_stream.h"
#include "common/codec/decimal.h"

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

std::vector<Point> SeriesBuffer::Decode() const {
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
