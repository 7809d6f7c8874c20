#pragma once

#include <cstddef>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <string>

namespace gapless::query {

// What protobuf puts before a message of `size` bytes in the field `number`, which is below 16.
inline std::string FieldHeader(int number, size_t size) {
  constexpr int kLengthDelimited = 2;
  std::string header(1, static_cast<char>(number << 3 | kLengthDelimited));
  protozero::add_varint_to_buffer(&header, size);
  return header;
}

}  // namespace gapless::query
