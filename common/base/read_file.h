#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace gapless {

// All of a small file. An error calls it `name`.
absl::StatusOr<std::string> ReadFile(const std::string& path, const std::string& name,
                                     uint64_t max_bytes);

}  // namespace gapless
