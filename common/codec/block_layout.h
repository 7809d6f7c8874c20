#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "common/codec/block.h"

// Where the sections of a block lie in its bytes, as docs/block-format.md describes.
namespace gapless::codec {

// A block without payloads has the first version, which every release reads.
inline constexpr uint8_t kFloatBlockVersion = 1;
inline constexpr uint8_t kBlockVersion = 2;

struct BlockLayout {
  struct Section {
    size_t samples = 0;
    std::string_view rows;  // Only for a column that lacks some.
    std::string_view values;
  };

  BlockHeader header;
  std::string_view times;  // Empty when the rows are evenly spaced.
  absl::InlinedVector<Section, 8> columns;
};

std::string WriteLayout(const BlockLayout& layout);

// Checks the checksum, the version, the limits and that the sizes add up. Points into `block`.
absl::StatusOr<BlockLayout> ReadLayout(std::string_view block);

absl::Status DamagedBlock(const char* problem);

}  // namespace gapless::codec
