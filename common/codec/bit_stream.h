#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "common/base/compact_vector.h"
#include "common/codec/bits.h"

// Bits in words, each filled from its low end. A 1 above the bits of the last word marks the end,
// so a stream needs no other state.
namespace gapless::codec {

using BitWords = CompactVector<uint64_t, uint32_t>;

// Appends to a stream, which is whole again once the writer is gone.
class BitWriter {
 public:
  explicit BitWriter(BitWords& words) : words_(words) {
    if (words_.empty()) AddWord();
    used_ = Width(words_.back()) - 1;
    word_ = LowBits(words_.back(), used_);
  }
  BitWriter(const BitWriter&) = delete;
  BitWriter& operator=(const BitWriter&) = delete;
  ~BitWriter() { words_.back() = word_ | uint64_t{1} << used_; }

  // `value` fits `count` bits, which is below 64.
  [[gnu::always_inline]] void Bits(uint64_t value, int count) {
    word_ |= value << used_;
    used_ += count;
    if (used_ < 64) return;
    used_ -= 64;
    words_.back() = word_;
    word_ = value >> (count - used_);
    AddWord();
  }

  // Elias's gamma code, for a number below 2^32 - 1.
  void Small(uint64_t value) {
    const int tail = Width(value + 1) - 1;
    Bits((LowBits(value + 1, tail) * 2 + 1) << tail, 2 * tail + 1);
  }

  // A signed number, shortest when its magnitude has the width that is expected.
  [[gnu::always_inline]] void Number(uint64_t value, int expected_width) {
    const int width = Width(Magnitude(value));
    Small(ZigZag(width - expected_width));
    if (width == 0) return;
    Bits(LowBits(Magnitude(value), width - 1), width - 1);
    Bits(value >> 63, 1);
  }

 private:
  // There is a stream for each series in memory, so it grows by a quarter and does not double.
  void AddWord() {
    if (words_.size() == words_.capacity()) words_.reserve(words_.size() * 5 / 4 + 3);
    words_.push_back(1);
  }

  BitWords& words_;
  uint64_t word_ = 0;
  int used_ = 0;
};

// Trusts that it reads what a BitWriter wrote.
class BitReader {
 public:
  explicit BitReader(std::span<const uint64_t> words)
      : words_(words), end_(words.empty() ? 0 : words.size() * 64 - 65 + Width(words.back())) {}

  bool at_end() const { return position_ == end_; }

  uint64_t Bits(int count) {
    const uint64_t value = LowBits(Peek(), count);
    position_ += count;
    return value;
  }

  uint64_t Small() {
    const int tail = std::countr_zero(Peek());
    position_ += tail + 1;
    return (uint64_t{1} << tail | Bits(tail)) - 1;
  }

  uint64_t Number(int expected_width) {
    const auto width = static_cast<int>(expected_width + UnZigZag(Small()));
    if (width == 0) return 0;
    const uint64_t magnitude = uint64_t{1} << (width - 1) | Bits(width - 1);
    return Bits(1) == 0 ? magnitude : 0 - magnitude;
  }

 private:
  uint64_t Peek() const {
    const size_t word = position_ / 64;
    const size_t used = position_ % 64;
    const uint64_t next = words_[std::min(word + 1, words_.size() - 1)];
    return words_[word] >> used | next << 1 << (63 - used);
  }

  std::span<const uint64_t> words_;
  size_t end_;
  size_t position_ = 0;
};

}  // namespace gapless::codec
