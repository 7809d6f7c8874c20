#include "common/codec/range_coder.h"

#include <algorithm>

namespace gapless::codec {

void RangeEncoder::ShiftOut() {
  for (size_t i = words_.size(); carry_ != 0;) carry_ = static_cast<uint32_t>(++words_[--i] == 0);
  words_.push_back(low_ >> 32);
  low_ <<= 32;
  range_ <<= 32;
}

std::string RangeEncoder::Finish() && {
  // Moves to the number in the range that ends in the most zeros, which need not be stored.
  uint64_t mask = ~uint64_t{0};
  while (((0 - low_) & mask) >= range_) mask >>= 8;
  Narrow((0 - low_) & mask, 0);
  std::string bytes(words_.size() * 4, 0);
  auto out = bytes.begin();
  for (const uint32_t word : words_) {
    for (const int shift : {24, 16, 8, 0}) *out++ = static_cast<char>(word >> shift);
  }
  bytes.erase(bytes.find_last_not_of('\0') + 1);
  return bytes;
}

uint64_t RangeDecoder::WordAt(std::string_view bytes) {
  const size_t size = std::min<size_t>(bytes.size(), 4);
  uint64_t word = 0;
  for (size_t i = 0; i < size; ++i)
    word |= uint64_t{static_cast<uint8_t>(bytes[i])} << (24 - 8 * i);
  return word;
}

}  // namespace gapless::codec
