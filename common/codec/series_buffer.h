#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/base/compact_vector.h"
#include "common/codec/value_track.h"
#include "common/model/sample.h"

namespace gapless::codec {

// The unsealed points of one series, compressed in memory. It is never stored or sent.
class SeriesBuffer {
 public:
  // Takes points in any order. A time comes twice only when a repair replays rows that were
  // evicted and written again, and then the later point stays.
  void Append(Point point);

  // Every point, in order of time.
  std::vector<Point> Decode() const;

  bool empty() const { return words_.empty() && track_.hits == 0; }
  // Of the point that it was last given, if it is not empty.
  Time last_appended() const { return FromUnixMillis(track_.time); }

  // The memory that it holds outside of itself.
  size_t heap_bytes() const { return words_.capacity() * sizeof(uint64_t); }

  // Readies the memory that the next Append is likely to need.
  void PrefetchEnd() const {
    if (track_.value.misses() != 0 && !words_.empty()) __builtin_prefetch(&words_.back());
  }

 private:
  // Guesses the next point from those before it.
  struct Track {
    int64_t time = 0;
    int32_t interval = 0;
    int16_t lateness = 0;  // Of the last point, against its guess.
    uint16_t hits = 0;     // Points that were as guessed and are not written down yet.
    ValueTrack value;

    int64_t GuessTime() const { return time - lateness + interval; }
    void MoveTo(int64_t next_time);
  };

  void WriteMiss(Point point);

  // A bit stream: for each point that was not as guessed, the hits before it and how it differs.
  CompactVector<uint64_t, uint32_t> words_;
  Track track_;
};

}  // namespace gapless::codec
