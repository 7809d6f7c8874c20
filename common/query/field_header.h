#pragma once

#include <cstddef>
#include <string>

#include "common/codec/varint.h"

namespace gapless {

// What protobuf puts before a message of `size` bytes in the field `number`, which is below 16.
inline std::string FieldHeader(int number, size_t size) {
  constexpr int kLengthDelimited = 2;
  std::string header(1, static_cast<char>(number << 3 | kLengthDelimited));
  codec::PutVarint(header, size);
  return header;
}

}  // namespace gapless
