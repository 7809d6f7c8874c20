#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/fingerprint.h"
#include "common/model/sample.h"

// A block holds the samples of one part over a span of time: columnar, lossless, checksummed and
// self-contained. All functions are safe on any bytes and from any thread. They fail with DataLoss
// for a damaged block, and with Unimplemented for one of a newer format.
namespace gapless::codec {

inline constexpr size_t kMaxBlockBytes = size_t{64} * 1024;
inline constexpr size_t kMaxBlockRows = 8192;
inline constexpr size_t kMaxBlockSamples = size_t{128} * 1024;  // By weight.

struct BlockHeader {
  TimeRange range;  // Ends at the last sample, and starts 1 ms before the first.
  DimensionMask dimensions = 0;
  size_t rows = 0;  // Distinct times.
  size_t samples = 0;
  // Of its payloads, and their sizes together. Without any, the kind is kFloat.
  ValueKind kind{};
  size_t payload_bytes = 0;

  size_t weight() const { return WeightOf(samples, payload_bytes); }

  friend bool operator==(const BlockHeader&, const BlockHeader&) = default;
};

struct Block {
  BlockHeader header;
  std::string bytes;
};

// Encodes `columns`, whose times lie in kAllTime, as few blocks as the limits allow, in order of
// time and without overlaps. Only a block of a single row may exceed `max_bytes`. A column that
// has payloads comes alone.
std::vector<Block> EncodeBlocks(const Columns& columns, size_t max_bytes = kMaxBlockBytes);

// Checks the checksum and the header's limits, and decodes nothing.
absl::StatusOr<BlockHeader> ReadBlockHeader(std::string_view block);

// Succeeds exactly when DecodeBlock would, which includes that the header tells the truth.
absl::StatusOr<BlockHeader> ValidateBlock(std::string_view block);

// What the times of a valid block's rows come to.
struct RowTimes {
  Millis longest_silence{0};
  uint64_t hash = 0;  // That of their Fingerprint.
};
RowTimes DescribeRows(std::string_view block);

// Adds the times in `range` of each column to the fingerprint of its dimension.
absl::Status AddTimes(std::string_view block, TimeRange range,
                      std::span<Fingerprint, kMaxDimensions> times);

enum class Detail : bool {
  // Only the times and the stale markers are sure to be right. Any other float may come as 0,
  // which spares nearly all of the work.
  kPresence,
  kValues,
};

absl::StatusOr<Columns> DecodeBlock(std::string_view block, DimensionMask wanted = kAllDimensions,
                                    Detail detail = Detail::kValues);

}  // namespace gapless::codec
