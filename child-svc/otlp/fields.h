#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace gapless::child::otlp {

// A field's "key" is its number together with its wire type. A field of another type than expected
// has another key, and so is ignored like an unknown one.
constexpr uint32_t Varint(uint32_t number) { return number << 3; }
constexpr uint32_t Fixed64(uint32_t number) { return number << 3 | 1; }
constexpr uint32_t Bytes(uint32_t number) { return number << 3 | 2; }

// Walks the fields of a protobuf message in place. Parsed into objects, a request of empty messages
// would take a hundred times its size. A damaged message throws protozero::exception.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool Next() {
    if (!reader_.next()) return false;
    key_ = reader_.tag_and_type();
    switch (reader_.wire_type()) {
      case protozero::pbf_wire_type::varint:
        number_ = reader_.get_uint64();
        break;
      case protozero::pbf_wire_type::fixed64:
        number_ = reader_.get_fixed64();
        break;
      case protozero::pbf_wire_type::length_delimited: {
        const protozero::data_view view = reader_.get_view();
        bytes_ = {view.data(), view.size()};
        break;
      }
      default:
        reader_.skip();
    }
    return true;
  }
  bool Next(uint32_t key) {
    while (Next()) {
      if (key_ == key) return true;
    }
    return false;
  }

  uint32_t key() const { return key_; }
  uint64_t number() const { return number_; }  // Of a double, its bits.
  std::string_view bytes() const { return bytes_; }

 private:
  protozero::pbf_reader reader_;
  uint32_t key_ = 0;
  uint64_t number_ = 0;
  std::string_view bytes_;
};

// These read a field that is not repeated. An absent one is empty, or zero.
inline std::string_view BytesIn(std::string_view message, uint32_t number) {
  std::string_view bytes;
  for (Fields fields(message); fields.Next(Bytes(number));) bytes = fields.bytes();
  return bytes;
}
inline uint64_t NumberIn(std::string_view message, uint32_t key) {
  uint64_t number = 0;
  for (Fields fields(message); fields.Next(key);) number = fields.number();
  return number;
}

}  // namespace gapless::child::otlp
