#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Each message is a zstd frame of its own. No state outlives it, so a broken connection or a failed
// call cannot corrupt a later message, and a thousand streams cost no more memory than one.
namespace gapless::replication {

absl::StatusOr<std::string> ZstdCompress(std::string_view bytes);

absl::StatusOr<std::string> ZstdDecompress(std::string_view frame, size_t max_bytes);

}  // namespace gapless::replication
