#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/labels.h"

namespace gapless::child::otlp {

// How deep arrays and maps may lie within one attribute's value.
inline constexpr int kMaxValueDepth = 16;

// The value of a KeyValue message as text. Arrays and maps become JSON.
absl::StatusOr<std::string> ValueText(std::string_view key_value);

// The shortest decimal that reads back as `number`, without an exponent.
std::string DecimalText(double number);

// Attributes on their way to becoming labels.
class Attributes {
 public:
  // Each of these fails once the set is past what the labels of a series may have.
  absl::Status Add(std::string key, std::string value);
  absl::Status AddMessage(std::string_view key_value);
  // Adds each KeyValue that `message` has in the field with that number.
  absl::Status AddAll(std::string_view message, uint32_t number);

  // The values of keys that have the same label name are joined with ";", in order of the keys.
  // The labels point into this object, and last until it changes.
  std::vector<Label> ToLabels();

  size_t bytes() const { return bytes_; }

 private:
  struct Entry {
    std::string name;
    std::string key;
    std::string value;
  };

  std::vector<Entry> entries_;
  size_t bytes_ = 0;
};

}  // namespace gapless::child::otlp
