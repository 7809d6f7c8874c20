#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "common/base/status.h"
#include "common/codec/checksum.h"
#include "common/codec/frame.h"
#include "common/codec/frame_model.h"

namespace gapless::codec {
namespace {

// A series whose last sample lies this far from the newest is taken to have ended.
constexpr Millis kIdleAge = std::chrono::minutes(10);

// Fewer series than this are not worth forgetting.
constexpr size_t kMinForgottenSeries = 2048;

// Counting the idle series walks all series. So it is done only after this many samples for each
// known series, or when the known series have grown by a quarter.
constexpr size_t kSamplesPerCensus = 64;

}  // namespace

// Lets a set of slots be searched by series, so that it need not store the series again.
struct SlotsBySeries {
  using is_transparent = void;

  SeriesRef RefOf(uint32_t slot) const { return model->series()[slot].ref(); }
  static SeriesRef RefOf(SeriesRef ref) { return ref; }

  size_t operator()(auto key) const { return absl::Hash<SeriesRef>()(RefOf(key)); }
  bool operator()(auto a, auto b) const { return RefOf(a) == RefOf(b); }

  const FrameModel* model;
};

struct FrameEncoder::State {
  // `given` is null unless a sample has a payload.
  std::string Encode(std::span<const Sample> samples, const Payloads* given) {
    RangeEncoder encoder;
    encoder.Digit(std::exchange(number, NextFrameNumber(number)), kFrameNumberBits);
    CodePlain(encoder, samples.size() - 1 + (given == nullptr ? 0 : kHasPayloads));
    if (given != nullptr && !payloads) payloads.emplace();
    for (Sample sample : samples) {
      const size_t free_slot = model.series().size();
      const size_t slot = SlotOf(sample.series);
      const std::string_view payload = given == nullptr ? "" : given->Find(sample.point.bits);
      if (!payload.empty()) sample.point.bits = 0;
      GAPLESS_CHECK(model.Code(encoder, slot, sample));
      if (given != nullptr) GAPLESS_CHECK(payloads->Code(encoder, slot, payload));
      if (slot == free_slot) slots.insert(static_cast<uint32_t>(slot));
    }
    samples_since_census += samples.size();
    return WithChecksum(std::move(encoder).Finish());
  }

  size_t SlotOf(SeriesRef ref) const {
    const size_t expected = model.expected_slot();
    if (expected < model.series().size() && model.series()[expected].ref() == ref) return expected;
    const auto it = slots.find(ref);
    return it == slots.end() ? model.series().size() : *it;
  }

  bool IsMostlyIdle() {
    const size_t known = model.series().size();
    if (known < series_at_census * 5 / 4 && samples_since_census < known * kSamplesPerCensus) {
      return false;
    }
    series_at_census = known;
    samples_since_census = 0;
    size_t idle = 0;
    for (size_t slot = 0; slot < known; ++slot) {
      idle += model.AgeOf(model.series()[slot]) > kIdleAge ? 1 : 0;
    }
    return idle >= kMinForgottenSeries && idle > known / 2;
  }

  FrameModel model;
  std::optional<FramePayloads> payloads;
  absl::flat_hash_set<uint32_t, SlotsBySeries, SlotsBySeries> slots{0, SlotsBySeries{&model},
                                                                    SlotsBySeries{&model}};
  uint8_t number = 0;
  size_t series_at_census = 0;
  size_t samples_since_census = 0;
};

FrameEncoder::FrameEncoder() : state_(std::make_unique<State>()) {}
FrameEncoder::FrameEncoder(FrameEncoder&&) noexcept = default;
FrameEncoder& FrameEncoder::operator=(FrameEncoder&&) noexcept = default;
FrameEncoder::~FrameEncoder() = default;

std::string FrameEncoder::Encode(std::span<const Sample> samples, const Payloads& payloads) {
  const size_t payload_bytes = PayloadBytesOf(samples, payloads);
  const Payloads* given = payload_bytes == 0 ? nullptr : &payloads;
  GAPLESS_CHECK(!samples.empty() && samples.size() <= kMaxFrameSamples &&
                payload_bytes <= kMaxFramePayloadBytes);
  if (state_->model.series().size() + samples.size() <= kMaxFrameSeries &&
      (!state_->payloads || state_->payloads->bytes() <= kMaxFrameTrackBytes) &&
      !state_->IsMostlyIdle()) {
    std::string frame = state_->Encode(samples, given);
    // A model that has learnt to expect other data can exceed the limit. A fresh model cannot.
    if (frame.size() <=
        samples.size() * kMaxFrameBytesPerSample + payload_bytes * kMaxFrameBytesPerPayloadByte) {
      return frame;
    }
  }
  state_ = std::make_unique<State>();
  return state_->Encode(samples, given);
}

}  // namespace gapless::codec
