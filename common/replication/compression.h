#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Each message is a zstd frame of its own. No context outlives it, so a failed call cannot corrupt
// a later message, and a thousand streams cost no more memory than one.
namespace gapless::replication {

// The frame may refer to `history`, which must then be given to read it.
absl::StatusOr<std::string> ZstdCompress(std::string_view bytes, std::string_view history = {});

absl::StatusOr<std::string> ZstdDecompress(std::string_view frame, size_t max_bytes,
                                           std::string_view history = {});

// The small batches of a thin link have much in common, such as names and times. So they are
// compressed against the end of those before them, which both sides keep.
void AddToHistory(std::string_view bytes, std::string& history);

// What the frame says that it holds. That is huge if it does not say.
uint64_t ZstdContentBytes(std::string_view frame);

}  // namespace gapless::replication
