#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "common/codec/decimal.h"
#include "common/codec/number_model.h"
#include "common/codec/value_track.h"

namespace gapless::codec {

// Learns how values differ from the guesses of their tracks. Both methods suit either coder.
class ValueModel {
 public:
  // Moves `track` on to the value.
  template <typename Coder>
  void Code(Coder& coder, ValueTrack& track, uint64_t bits) {
    if (coder.Bit(is_guessed_[track.misses()], Coder::kEncodes && bits == track.Guess())) {
      track.AcceptGuess();
      return;
    }
    auto change = Coder::kEncodes ? track.ChangeTo(bits) : ValueTrack::Change{track.scale()};
    if (coder.Bit(rescales_, change.scale != track.scale())) {
      change.scale.digits = coder.Digit(change.scale.digits, kDigitsBits);
      change.scale.shift = coder.Digit(change.scale.shift, ValueTrack::kShiftBits);
    }
    change.residual = CodeResidual(coder, track, change.residual);
    change.correction = correction_.CodeSigned(coder, change.correction);
    track.Apply(change);
  }

  template <typename Coder>
  uint64_t CodeResidual(Coder& coder, const ValueTrack& track, uint64_t residual) {
    const size_t width_class = std::min<size_t>((track.width() + 1) / 2, residuals_.size() - 1);
    return residuals_[width_class].CodeSigned(coder, residual);
  }

 private:
  std::array<BitModel, 16> is_guessed_;
  BitModel rescales_;
  NumberModel correction_;
  std::array<NumberModel, 16> residuals_;
};

}  // namespace gapless::codec
