#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "common/codec/frame.h"
#include "common/codec/number_model.h"
#include "common/codec/payload_model.h"
#include "common/codec/segmented_vector.h"
#include "common/codec/value_model.h"

namespace gapless::codec {

// What both ends of a stream of frames remember, and how a sample is coded against it, as
// docs/frame-format.md describes. Series take slots in the order in which they first appear.
class FrameModel {
 public:
  struct Series {
    ValueTrack value;
    PartId part{};
    uint32_t time = 0;  // Times are cut to 32 bits: they only serve as guesses.
    uint32_t interval = 0;
    uint32_t next_slot : 24 = 0;  // Of the sample that came after this series' last one.
    uint32_t dimension : 6 = 0;
    uint32_t had_own_time : 1 = 0;

    SeriesRef ref() const { return {part, static_cast<DimensionId>(dimension)}; }
  };
  static_assert(sizeof(Series) == 32);

  const SegmentedVector<Series>& series() const { return series_; }

  // The slot that came after the last sample's the time before. It may be the first free one.
  size_t expected_slot() const { return expected_slot_; }

  // Of the last sample.
  size_t slot() const { return slot_; }

  // How far the series' last sample lies from the last of all, up to 24 days.
  Millis AgeOf(const Series& series) const { return Millis(Magnitude(Widen(series.time) - time_)); }

  // Codes `sample`, whose series has `slot` or takes it as the first free one. False if the
  // decoder has read something impossible.
  template <typename Coder>
  [[gnu::always_inline]] bool Code(Coder& coder, size_t slot, Sample& sample) {
    if (!CodeRoutine(coder, slot, sample.point) && !CodeInFull(coder, slot, sample)) return false;
    Series& series = series_[slot_];
    series.interval = time_ - series.time;
    series.time = time_;
    expected_slot_ = series.next_slot;
    sample = {series.ref(), {FromUnixMillis(Signed(time_)), series.value.bits()}};
    return kAllTime.Contains(sample.point.time);
  }

 private:
  enum Form : uint8_t { kGuessed, kMoved, kInFull };

  // Most samples are of the expected series at the expected time, and their value is the guess or
  // needs nothing but a residual. False for any other sample.
  template <typename Coder>
  [[gnu::always_inline]] bool CodeRoutine(Coder& coder, size_t slot, Point point) {
    if (expected_slot_ == series_.size()) return false;
    Series& series = series_[expected_slot_];
    ValueTrack& track = series.value;
    const uint64_t time = series.had_own_time ? OwnTimeOf(series) : time_;
    const bool is_in_place =
        Coder::kEncodes && slot == expected_slot_ && Signed(time) == ToUnixMillis(point.time);
    if (coder.Bit(is_guessed_[form_][track.misses()], is_in_place && point.bits == track.Guess())) {
      form_ = kGuessed;
      track.AcceptGuess();
    } else {
      const auto change = is_in_place ? track.ChangeTo(point.bits) : ValueTrack::Change{};
      const bool is_moved = is_in_place && change.scale == track.scale() && change.correction == 0;
      if (!coder.Bit(is_moved_[form_], is_moved)) return false;
      form_ = kMoved;
      track.Apply({track.scale(), values_.CodeResidual(coder, track, change.residual)});
    }
    slot_ = expected_slot_;
    time_ = time;
    return true;
  }

  template <typename Coder>
  [[gnu::noinline]] bool CodeInFull(Coder& coder, size_t slot, const Sample& sample) {
    form_ = kInFull;
    if (!CodeSlot(coder, slot, sample.series)) return false;
    CodeTime(coder, series_[slot_], ToUnixMillis(sample.point.time));
    values_.Code(coder, series_[slot_].value, sample.point.bits);
    return true;
  }

  template <typename Coder>
  bool CodeSlot(Coder& coder, size_t slot, SeriesRef ref) {
    if (series_.empty() || !coder.Bit(jumps_, slot != expected_slot_)) {
      slot = expected_slot_;
    } else {
      const bool is_new = coder.Bit(is_new_, slot == series_.size());
      slot = is_new ? series_.size() : slot_ + slot_step_.CodeSigned(coder, slot - slot_);
      if (slot > series_.size()) return false;
      series_[slot_].next_slot = slot;
    }
    slot_ = slot;
    return slot < series_.size() || AddSeries(coder, ref);
  }

  template <typename Coder>
  bool AddSeries(Coder& coder, SeriesRef ref) {
    if (series_.size() == kMaxFrameSeries) return false;
    const SeriesRef last = series_.empty() ? SeriesRef{} : series_.back().ref();
    const uint64_t step = part_step_.CodeSigned(coder, uint64_t{Raw(ref.part)} - Raw(last.part));
    const uint64_t expected = step == 0 ? last.dimension + 1 : 0;
    const uint64_t dimension =
        expected + dimension_step_.CodeSigned(coder, ref.dimension - expected);
    const uint64_t part = Raw(last.part) + step;
    if (part > UINT32_MAX || dimension >= kMaxDimensions) return false;
    Series& series = series_.emplace_back();
    series.part = static_cast<PartId>(part);
    series.time = time_;
    series.next_slot = series_.size();
    series.dimension = dimension;
    return true;
  }

  template <typename Coder>
  void CodeTime(Coder& coder, Series& series, uint64_t time) {
    series.had_own_time = coder.Bit(has_own_time_[series.had_own_time], time != time_);
    if (!series.had_own_time) return;
    const uint64_t guess = OwnTimeOf(series);
    time_ = guess + time_miss_.CodeSigned(coder, time - guess);
  }

  uint64_t OwnTimeOf(const Series& series) const { return Widen(series.time + series.interval); }

  // The time nearest to the last sample's that ends in these 32 bits.
  uint64_t Widen(uint32_t time) const { return time_ + static_cast<int32_t>(time - time_); }

  SegmentedVector<Series> series_;

  // Of the last sample.
  size_t slot_ = 0;
  uint64_t time_ = 0;
  Form form_ = kInFull;
  size_t expected_slot_ = 0;

  std::array<std::array<BitModel, 16>, 3> is_guessed_;
  std::array<BitModel, 3> is_moved_;
  BitModel jumps_;
  BitModel is_new_;
  std::array<BitModel, 2> has_own_time_;
  NumberModel slot_step_;
  NumberModel part_step_;
  NumberModel dimension_step_;
  NumberModel time_miss_;
  ValueModel values_;
};

// A frame that has payloads adds this to its count of samples.
inline constexpr uint64_t kHasPayloads = 2 * kMaxFrameSamples;

// The payloads of a stream of frames. Each follows its sample, whose own value is coded as 0.
class FramePayloads {
 public:
  // What it remembers of the series, roughly.
  size_t bytes() const { return bytes_; }

  // Gives the sample's payload, which is empty for none, or nothing if the decoder has read
  // something impossible.
  template <typename Coder>
  std::optional<std::string> Code(Coder& coder, size_t slot, std::string_view payload) {
    if (!coder.Bit(is_present_[tracks_.contains(slot)], !payload.empty())) return std::string();
    const auto [entry, is_new] = tracks_.try_emplace(slot);
    PayloadTrack& track = entry->second;
    bytes_ -= is_new ? 0 : track.bytes();
    std::optional<std::string> result = model_.Code(coder, track, payload);
    bytes_ += track.bytes();
    return result;
  }

 private:
  std::array<BitModel, 2> is_present_;
  PayloadModel model_;
  absl::flat_hash_map<size_t, PayloadTrack> tracks_;  // By slot.
  size_t bytes_ = 0;
};

// Frames are numbered, so that a decoder notices one that it has missed. 0 starts afresh.
inline constexpr int kFrameNumberBits = 4;
constexpr uint8_t NextFrameNumber(uint8_t number) { return number % 15 + 1; }

}  // namespace gapless::codec
