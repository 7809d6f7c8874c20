#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace gapless::child::netdata {

// Unix time in whole seconds, or a number of them. Netdata has nothing finer.
using Seconds = int64_t;

// The words of one line of a stream, without their quotes. They point into the line.
class Fields {
 public:
  explicit Fields(std::string_view line);

  size_t size() const { return size_; }
  // Empty past the last.
  std::string_view operator[](size_t index) const { return index < size_ ? words_[index] : ""; }

  // A time or an interval: in decimal, in hexadecimal after "0x", or in base 64 after "#".
  absl::StatusOr<Seconds> SecondsAt(size_t index) const;
  // A number: an integer as above with a sign, a decimal fraction, or a double's bits in base 64
  // after "@". What Netdata writes for no value gives a NaN.
  absl::StatusOr<double> ValueAt(size_t index) const;

 private:
  std::array<std::string_view, 16> words_;  // No line that is read has more.
  size_t size_ = 0;
};

}  // namespace gapless::child::netdata
