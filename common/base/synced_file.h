#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace gapless {

// Replaces the contents of `file` durably, or leaves the file as it was. The contents are written
// to `scratch`, which must be in the same directory and is then renamed, so only a crash leaves
// `scratch` behind. An error has the system's own message.
absl::Status ReplaceSynced(const std::filesystem::path& file, const std::filesystem::path& scratch,
                           std::string_view contents);

}  // namespace gapless
