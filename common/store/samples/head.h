#pragma once

#include <cstddef>
#include <optional>

#include "common/codec/frame.h"
#include "common/model/sample.h"
#include "common/store/catalog/part.h"

namespace gapless::store {

// The unsealed samples of one child, which sit in its parts' dimensions and in the log. It also
// remembers where a series is known to have no sample at all, which spares most writes the search
// for a duplicate.
class Head {
 public:
  size_t series() const { return series_; }
  size_t payload_series() const { return payload_series_; }  // Of those.
  size_t samples() const { return samples_; }
  size_t bytes() const { return bytes_; }
  // The samples whose times are known, of the parts that are being written out of order.
  size_t shuffled_samples() const { return shuffled_samples_; }

  static Columns Decode(const Part& part, TimeRange range, DimensionMask wanted = kAllDimensions);

  // Of the part's unsealed samples.
  static size_t Weight(const Part& part) {
    const codec::PayloadBuffer* payloads = part.head_payloads();
    return WeightOf(part.head_samples(), payloads == nullptr ? 0 : payloads->payload_bytes());
  }

  // Adds a sample that the store does not have.
  void Append(Part& part, DimensionId dimension, Point point, const Payloads& payloads) {
    codec::SeriesBuffer& buffer = part.dimensions_[dimension].head;
    const size_t old_bytes = buffer.heap_bytes();
    series_ += buffer.empty() ? 1 : 0;
    if (part.kind() != ValueKind::kFloat) point.bits = AddPayload(part, payloads.Find(point.bits));
    buffer.Append(point);
    bytes_ += buffer.heap_bytes() - old_bytes;
    part.head_ = part.head_.Hull(TimeRange::Closed(point.time, point.time));
    ++part.head_samples_;
    ++samples_;
    if (KnownTimes* known = part.known_times()) NoteTime(*known, dimension, point.time);
  }

  // The part's head has been sealed, or the part goes from memory.
  void Clear(Part& part);
  void Remove(Part& part);

  // Whether the series is known to have no sample at `time`. If so, the caller must add one.
  static bool Occupy(Part& part, DimensionId dimension, Time time) {
    PackedRange& vacant = part.dimensions_[dimension].vacant;
    if (time <= vacant.range().after) return false;
    if (time > part.extent().before) vacant.set_before(kAllTime.before);
    if (time > vacant.range().before) return false;
    vacant.set_after(time);
    return true;
  }
  // The series gets a sample at `time` other than through Occupy.
  static void Exclude(Part& part, DimensionId dimension, Time time) {
    PackedRange& vacant = part.dimensions_[dimension].vacant;
    if (vacant.range().Contains(time)) vacant.set_after(time);
  }
  static void SetVacant(Part& part, DimensionId dimension, TimeRange vacant) {
    part.dimensions_[dimension].vacant = PackedRange(vacant);
  }
  // Any series of the part may have samples in `range` that did not come through Occupy.
  static void NoteOccupied(Part& part, TimeRange range);

  // A span around `range` in which the part has no sample, or an empty one if none is known.
  static TimeRange EmptySpanAround(Part& part, TimeRange range);
  // Call it for each write of samples, before the part is extended.
  static void NoteWrite(Part& part, TimeRange range) {
    if (KnownTimes* known = part.known_times())
      known->empty_spans.NoteWrite(range, part.extent().before);
  }

  // Call it when a write must search the part's samples. If that keeps happening, it gives the
  // times that are known, and otherwise null. The part has been given to EmptySpanAround.
  const KnownTimes* BeginSearch(Part& part);
  // `sealed` has all of the part's sealed samples in `range`.
  void NoteSealedTimes(Part& part, TimeRange range, const Columns& sealed);
  // The part has got samples other than by Append.
  void ForgetTimes(Part& part);
  static bool IsShuffled(const Part& part) {
    return part.known_times() != nullptr && part.known_times()->has_rows();
  }

 private:
  uint64_t AddPayload(Part& part, std::string_view payload);
  void NoteTime(KnownTimes& known, DimensionId dimension, Time time);

  size_t known_bytes_ = 0;
  size_t shuffled_samples_ = 0;
  size_t series_ = 0;
  size_t payload_series_ = 0;
  size_t samples_ = 0;
  size_t bytes_ = 0;
};

// A pass seals a child's parts a few at a time, and then deletes the log up to `revision`.
struct SealPass {
  Revision revision{};
  PartId next{};
};

// The records that make one child's head durable, one for each append.
struct Log {
  codec::FrameEncoder encoder;
  std::optional<SealPass> pass;
  size_t records = 0;  // Since the last pass began.
  size_t passes = 0;
  Revision since{};  // When the last pass began.
  // They have rows in those records, so a replay would load them.
  size_t unloaded_parts = 0;
  // Appended in this commit. Sealing keeps pace with it.
  size_t fresh_samples = 0;
};

}  // namespace gapless::store
