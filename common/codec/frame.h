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

// No frame is longer than this for each of its samples.
inline constexpr size_t kMaxFrameBytesPerSample = 32;

// The series that a coder remembers. Past it, the encoder starts afresh and tells the decoder.
inline constexpr size_t kMaxFrameSeries = size_t{2} * 1024 * 1024;

class FrameEncoder {
 public:
  FrameEncoder();
  FrameEncoder(FrameEncoder&&) noexcept;
  FrameEncoder& operator=(FrameEncoder&&) noexcept;
  ~FrameEncoder();

  // Takes 1 to kMaxFrameSamples samples in any order, and keeps that order. It is cheapest when
  // neighbours share a time and series come in the same order as before.
  std::string Encode(std::span<const Sample> samples);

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
  absl::StatusOr<std::vector<Sample>> Decode(std::string_view frame);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gapless::codec
