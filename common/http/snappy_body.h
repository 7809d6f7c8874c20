#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Request bodies in snappy's block format. Past `max_bytes`, the error is an HTTP 413.
namespace gapless::http {

absl::StatusOr<size_t> UnpackedSize(std::string_view body, uint64_t max_bytes);
absl::StatusOr<std::string> Unpack(std::string_view body, uint64_t max_bytes);

}  // namespace gapless::http
