#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace gapless {

// Gives `file` these contents durably, or leaves it as it was. They pass through `scratch`, in the
// same directory, which only a crash leaves behind. An error is the system's own message.
absl::Status ReplaceSynced(const std::filesystem::path& file, const std::filesystem::path& scratch,
                           std::string_view contents);

}  // namespace gapless
