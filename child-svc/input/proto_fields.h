#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "common/model/histogram.h"
#include "common/model/labels.h"

// What the readers of remote write, OTLP and scrapes in protobuf share. A damaged message throws
// protozero::exception.
namespace gapless::child {

// A field's "key" is its number together with its wire type. A field of another type than expected
// has another key, and so is ignored like an unknown one.
constexpr uint32_t Varint(uint32_t number) { return number << 3; }
constexpr uint32_t Fixed64(uint32_t number) { return number << 3 | 1; }
constexpr uint32_t Bytes(uint32_t number) { return number << 3 | 2; }

inline protozero::pbf_reader ReaderOf(std::string_view message) {
  return {message.data(), message.size()};
}

inline std::string_view TakeBytes(protozero::pbf_reader& field) {
  const protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

// Walks the fields of a protobuf message in place. Parsed into objects, a request of empty messages
// would take a hundred times its size.
class ProtoFields {
 public:
  explicit ProtoFields(std::string_view message) : reader_(ReaderOf(message)) {}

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
      case protozero::pbf_wire_type::length_delimited:
        bytes_ = TakeBytes(reader_);
        break;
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
  for (ProtoFields fields(message); fields.Next(Bytes(number));) bytes = fields.bytes();
  return bytes;
}
inline uint64_t NumberIn(std::string_view message, uint32_t key) {
  uint64_t number = 0;
  for (ProtoFields fields(message); fields.Next(key);) number = fields.number();
  return number;
}

// Remote write and the exposition format spell these two messages alike.
inline Label ReadLabel(protozero::pbf_reader pair) {
  Label label;
  while (pair.next()) {
    if (pair.tag_and_type() == Bytes(1)) {
      label.name = TakeBytes(pair);
    } else if (pair.tag_and_type() == Bytes(2)) {
      label.value = TakeBytes(pair);
    } else {
      pair.skip();
    }
  }
  return label;
}
inline BucketSpan ReadBucketSpan(protozero::pbf_reader message) {
  BucketSpan span;
  while (message.next()) {
    if (message.tag_and_type() == Varint(1)) {
      span.offset = message.get_sint32();
    } else if (message.tag_and_type() == Varint(2)) {
      span.length = message.get_uint32();
    } else {
      message.skip();
    }
  }
  return span;
}

}  // namespace gapless::child
