#include "common/store/index/block_index.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"

namespace gapless::store {

absl::Status BlockReader::ForEach(PartId part, TimeRange range,
                                  absl::FunctionRef<bool(const BlockEntry&)> visit) const {
  if (range.empty()) return absl::OkStatus();
  absl::Status status;
  const auto visit_record = [&](std::string_view key, std::string_view value) {
    const absl::StatusOr<BlockEntry> entry = DecodeBlockEntry(key, value);
    status = entry.status();
    return entry.ok() && entry->range().Overlaps(range) && visit(*entry) &&
           entry->range().before < range.before;
  };
  GAPLESS_RETURN_IF_ERROR(tables_.Scan(
      BlockEntryKey::EndingIn(child_, part, {range.after, kAllTime.before}), visit_record));
  return status;
}

absl::StatusOr<std::optional<BlockEntry>> BlockReader::First(PartId part, TimeRange range) const {
  std::optional<BlockEntry> first;
  GAPLESS_RETURN_IF_ERROR(ForEach(part, range, [&](const BlockEntry& entry) {
    first = entry;
    return false;
  }));
  return first;
}

absl::StatusOr<std::optional<BlockEntry>> BlockReader::Last(PartId part, TimeRange range) const {
  GAPLESS_ASSIGN_OR_RETURN(const auto last,
                           tables_.Last(BlockEntryKey::EndingIn(child_, part, range)));
  if (!last) return std::nullopt;
  GAPLESS_ASSIGN_OR_RETURN(const BlockEntry entry, DecodeBlockEntry(last->key, last->value));
  return entry;
}

absl::StatusOr<std::optional<codec::Block>> BlockReader::Read(PartId part,
                                                              const BlockEntry& entry) const {
  const std::string key = BlockKey::Of(child_, part, entry.range()).Encode();
  GAPLESS_ASSIGN_OR_RETURN(auto bytes, tables_.Get(tables::Table::kBlocks, key));
  const absl::StatusOr<codec::BlockHeader> header =
      bytes ? codec::ReadBlockHeader(*bytes) : absl::DataLossError("a block is missing");
  if (header.ok() && *header == entry.header) return codec::Block{*header, *std::move(bytes)};
  const auto has_key = [&](const tables::KeyRange& hole) {
    return hole.table == tables::Table::kBlocks && hole.Contains(key);
  };
  if (std::ranges::any_of(holes_, has_key)) return std::nullopt;
  return header.ok() ? absl::DataLossError("a block is not the one that its entry describes")
                     : header.status();
}

absl::StatusOr<Columns> BlockReader::Decode(PartId part, const BlockEntry& entry,
                                            DimensionMask wanted) const {
  GAPLESS_ASSIGN_OR_RETURN(const auto block, Read(part, entry));
  return block ? codec::DecodeBlock(block->bytes, wanted) : Columns();
}

void PutBlockEntry(tables::WriteBuffer& buffer, ChildId child, PartId part,
                   const codec::Block& block) {
  buffer.Put(tables::Table::kState, BlockEntryKey{child, part, block.header.range.before}.Encode(),
             EncodeBlockEntry(BlockEntry::Of(block)));
}

void PutBlock(tables::WriteBuffer& buffer, ChildId child, PartId part, codec::Block block) {
  PutBlockEntry(buffer, child, part, block);
  buffer.Put(tables::Table::kBlocks, BlockKey::Of(child, part, block.header.range).Encode(),
             std::move(block.bytes));
}

void DeleteBlock(tables::WriteBuffer& buffer, ChildId child, PartId part, TimeRange range) {
  buffer.Delete(tables::Table::kState, BlockEntryKey{child, part, range.before}.Encode());
  buffer.Delete(tables::Table::kBlocks, BlockKey::Of(child, part, range).Encode());
}

}  // namespace gapless::store
