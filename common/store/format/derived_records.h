#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codec/block.h"
#include "common/store/catalog/page.h"

// The values of the records that a rebuild can make anew. Decoding fails with DataLoss.
namespace gapless::store {

// What the block index has of a block.
struct BlockEntry {
  static BlockEntry Of(const codec::Block& block);

  TimeRange range() const { return header.range; }

  codec::BlockHeader header;
  size_t bytes = 0;
  Millis longest_silence{0};
  // Of the rows' times, if each series has every row.
  std::optional<uint64_t> times_hash;
};

std::string EncodeBlockEntry(const BlockEntry& entry);
absl::StatusOr<BlockEntry> DecodeBlockEntry(std::string_view key, std::string_view bytes);

std::string EncodePage(const Page& page, PageMask unindexed);
// With the unindexed parts.
std::optional<std::pair<Page, PageMask>> DecodePage(std::string_view bytes);

std::string EncodeTotals(const Totals& totals);
absl::StatusOr<Totals> DecodeTotals(std::string_view bytes);

// `ids` rise.
std::string EncodePostings(std::span<const PartId> ids);
absl::StatusOr<std::vector<PartId>> DecodePostings(std::string_view bytes);

struct ChartEntry {
  std::vector<std::pair<uint32_t, PartId>> parts;  // With their numbers, which rise.
  // Only of a chart of several parts: those of its latest definition.
  Metadata metadata;
  Revision described{};
};

std::string EncodeChartEntry(const ChartEntry& entry);
absl::StatusOr<ChartEntry> DecodeChartEntry(std::string_view bytes);

}  // namespace gapless::store
