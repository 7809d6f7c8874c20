#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace gapless {

// Reads all of a small file. An error message refers to the file as `name`.
absl::StatusOr<std::string> ReadFile(const std::string& path, const std::string& name,
                                     uint64_t max_bytes);

}  // namespace gapless
