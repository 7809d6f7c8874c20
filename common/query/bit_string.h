#pragma once

#include <algorithm>
#include <cstdint>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <utility>

namespace gapless::query {

// The bits of one of Prometheus's chunks, the most significant first.
class BitString {
 public:
  void Put(uint64_t value, int bits) {
    while (bits > 0) {
      if (free_ == 0) {
        bytes_.push_back(0);
        free_ = 8;
      }
      const int taken = std::min(bits, free_);
      bits -= taken;
      free_ -= taken;
      const uint64_t piece = (value >> bits) & ((1U << taken) - 1);
      bytes_.back() = static_cast<char>(static_cast<uint8_t>(bytes_.back()) | piece << free_);
    }
  }

  // The format has varints only where a byte starts.
  void PutVarint(uint64_t value) { protozero::add_varint_to_buffer(&bytes_, value); }

  std::string Take() && { return std::move(bytes_); }

 private:
  std::string bytes_;
  int free_ = 0;  // In the last byte.
};

}  // namespace gapless::query
