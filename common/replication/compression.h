#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Each message is a zstd frame of its own. No state outlives it, so a broken connection or a failed
// call cannot corrupt a later message, and a thousand streams cost no more memory than one.
namespace gapless::replication {

absl::StatusOr<std::string> ZstdCompress(std::string_view bytes);

absl::StatusOr<std::string> ZstdDecompress(std::string_view frame, size_t max_bytes);

// What the frame says that it holds. That is huge if it does not say.
uint64_t ZstdContentBytes(std::string_view frame);

}  // namespace gapless::replication
