#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/codec/bits.h"
#include "common/codec/symbol_model.h"

// An arithmetic coder. Both directions have the same methods, so one function template can
// describe a format: the encoder returns the value that it is given, and the decoder ignores that
// value and returns the one that it reads.
namespace gapless::codec {

inline constexpr uint64_t kMinRange = uint64_t{1} << 32;
inline constexpr int kMaxDigitBits = 24;

class RangeEncoder {
 public:
  static constexpr bool kEncodes = true;

  [[gnu::always_inline]] bool Bit(BitModel& model, bool bit) {
    const uint64_t bound = (range_ >> kChanceBits) * model.chance_of_zero();
    if (bit) {
      Narrow(bound, range_ - bound);
    } else {
      Narrow(0, bound);
    }
    model.Learn(bit);
    return bit;
  }

  template <size_t kSymbols>
  [[gnu::always_inline]] size_t Symbol(SymbolModel<kSymbols>& model, size_t symbol) {
    const uint64_t unit = range_ >> kChanceBits;
    Narrow(unit * model.Start(symbol), unit * (model.Start(symbol + 1) - model.Start(symbol)));
    model.Learn(symbol);
    return symbol;
  }

  // The low `bits` bits of `value`, at most kMaxDigitBits, with every outcome as likely.
  uint64_t Digit(uint64_t value, int bits) {
    const uint64_t digit = LowBits(value, bits);
    Narrow(digit * (range_ >> bits), range_ >> bits);
    return digit;
  }

  // The shortest bytes that decode to what was written.
  std::string Finish() &&;

 private:
  [[gnu::always_inline]] void Narrow(uint64_t offset, uint64_t range) {
    low_ += offset;
    carry_ |= static_cast<uint32_t>(low_ < offset);
    range_ = range;
    if (range_ < kMinRange) [[unlikely]] {
      ShiftOut();
    }
  }
  void ShiftOut();

  uint64_t low_ = 0;
  uint64_t range_ = ~uint64_t{0};
  uint32_t carry_ = 0;
  std::vector<uint32_t> words_;
};

// Any bytes decode to something. Zeros follow their end.
class RangeDecoder {
 public:
  static constexpr bool kEncodes = false;

  explicit RangeDecoder(std::string_view bytes) : rest_(bytes) {
    code_ = NextWord() << 32;
    code_ |= NextWord();
  }

  [[gnu::always_inline]] bool Bit(BitModel& model, bool /*unknown*/) {
    const uint64_t bound = (range_ >> kChanceBits) * model.chance_of_zero();
    const bool bit = code_ >= bound;
    if (bit) {
      Narrow(bound, range_ - bound);
    } else {
      Narrow(0, bound);
    }
    model.Learn(bit);
    return bit;
  }

  template <size_t kSymbols>
  [[gnu::always_inline]] size_t Symbol(SymbolModel<kSymbols>& model, size_t /*unknown*/) {
    const uint64_t unit = range_ >> kChanceBits;
    uint64_t code = code_;
    if (code >= unit << kChanceBits) [[unlikely]] {
      code %= unit << kChanceBits;  // No encoder writes such bytes.
    }
    const size_t symbol = model.Find(code, unit);
    Narrow(unit * model.Start(symbol), unit * (model.Start(symbol + 1) - model.Start(symbol)));
    model.Learn(symbol);
    return symbol;
  }

  uint64_t Digit(uint64_t /*unknown*/, int bits) {
    const uint64_t digit = LowBits(code_ / (range_ >> bits), bits);
    Narrow(digit * (range_ >> bits), range_ >> bits);
    return digit;
  }

 private:
  [[gnu::always_inline]] void Narrow(uint64_t offset, uint64_t range) {
    code_ -= offset;
    range_ = range;
    if (range_ < kMinRange) [[unlikely]] {
      code_ = code_ << 32 | NextWord();
      range_ <<= 32;
    }
  }
  [[gnu::always_inline]] uint64_t NextWord() {
    const uint64_t word = WordAt(rest_);
    rest_.remove_prefix(std::min<size_t>(rest_.size(), 4));
    return word;
  }
  static uint64_t WordAt(std::string_view bytes);

  uint64_t code_ = 0;
  uint64_t range_ = ~uint64_t{0};
  std::string_view rest_;
};

}  // namespace gapless::codec
