#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/sample.h"

// A frame holds a list of samples of many parts, coded against the frames before it. Frames carry
// live rows on the wire and fresh rows in the log. A decoder must see every frame of its encoder,
// in order, from a fresh encoder's first frame on.
namespace gapless::codec {

inline constexpr size_t kMaxFrameSamples = size_t{64} * 1024;

// Of its samples' payloads together.
inline constexpr size_t kMaxFramePayloadBytes = size_t{4} << 20;
// No frame is longer than this for each of its samples, and for each byte of their payloads.
inline constexpr size_t kMaxFrameBytesPerSample = 32;
inline constexpr size_t kMaxFrameBytesPerPayloadByte = 4;

// The series that a coder remembers. Past it, the encoder starts afresh and tells the decoder.
inline constexpr size_t kMaxFrameSeries = size_t{2} * 1024 * 1024;
// Likewise, what it remembers of their payloads when a frame begins.
inline constexpr size_t kMaxFrameTrackBytes = size_t{128} << 20;

class FrameEncoder {
 public:
  FrameEncoder();
  FrameEncoder(FrameEncoder&&) noexcept;
  FrameEncoder& operator=(FrameEncoder&&) noexcept;
  ~FrameEncoder();

  // Takes 1 to kMaxFrameSamples samples in any order, and keeps that order. It is cheapest when
  // neighbours share a time and series come in the same order as before.
  std::string Encode(std::span<const Sample> samples, const Payloads& payloads = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class FrameDecoder {
 public:
  FrameDecoder();
  FrameDecoder(FrameDecoder&&) noexcept;
  FrameDecoder& operator=(FrameDecoder&&) noexcept;
  ~FrameDecoder();

  // Safe on any bytes: times lie in kAllTime and dimensions below kMaxDimensions, or it fails with
  // DataLoss. After a failure it refuses all but a fresh encoder's first frame, which resets it.
  absl::StatusOr<SampleList> Decode(std::string_view frame);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gapless::codec
