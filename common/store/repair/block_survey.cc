#include "common/store/repair/block_survey.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "common/base/status.h"

namespace gapless::store {
namespace {

constexpr size_t kOrphansPerCommit = 4096;

absl::StatusOr<std::vector<BlockEntry>> EntriesIn(const BlockReader& blocks, PartId part,
                                                  TimeRange range) {
  std::vector<BlockEntry> entries;
  GAPLESS_RETURN_IF_ERROR(blocks.ForEach(part, range, [&](const BlockEntry& entry) {
    entries.push_back(entry);
    return true;
  }));
  return entries;
}

std::optional<codec::Block> KeepIfValid(tables::WriteBuffer& buffer, const BlockKey& key,
                                        std::string_view bytes, tables::Damage& damage) {
  const absl::StatusOr<codec::BlockHeader> header = codec::ValidateBlock(bytes);
  if (header.ok() && BlockKey::Of(key.child, key.part, header->range).last == key.last) {
    return codec::Block{*header, std::string(bytes)};
  }
  const tables::KeyRange hole = tables::KeyRange::Only(tables::Table::kBlocks, key.Encode());
  if (!damage.Touches(hole)) damage.holes.push_back(hole);
  buffer.Delete(tables::Table::kBlocks, hole.begin);
  return std::nullopt;
}

// The times that the keys of the part's blocks would have in `hole`.
TimeRange KeyTimesIn(const tables::KeyRange& hole, ChildId child, PartId part) {
  const auto last_time_below = [&](const std::string& key) {
    const auto times =
        std::views::iota(ToUnixMillis(kAllTime.first()), ToUnixMillis(kAllTime.before) + 1);
    const auto first_other = std::ranges::partition_point(times, [&](int64_t millis) {
      return BlockKey{child, part, FromUnixMillis(millis)}.Encode() < key;
    });
    return kAllTime.after + Millis(first_other - times.begin());
  };
  return {last_time_below(hole.begin), last_time_below(hole.end)};
}

// The times that a block may have had, if its key was in `hole`.
TimeRange SuspectsIn(const tables::KeyRange& hole, ChildId child, const Part& part) {
  if (!hole.Overlaps(BlockKey::All(child))) return {};
  const TimeRange keys = KeyTimesIn(hole, child, part.id());
  const TimeRange first_bucket = BucketOf(keys.first());
  if (keys.empty() || keys.before <= part.sealed().after) return {};
  // A key at the end of a bucket says nothing of where its block ends.
  return part.sealed().Intersect(
      {first_bucket.after, keys.before < first_bucket.before ? keys.before : kAllTime.before});
}

void Count(const codec::BlockHeader& header, size_t bytes, IntactBlocks& intact) {
  intact.hull = intact.hull.Hull(header.range);
  intact.samples += header.samples;
  intact.bytes += bytes;
}

void Put(tables::WriteBuffer& buffer, ChildId child, PartId part, const Columns& columns,
         IntactBlocks& intact) {
  for (codec::Block& block : codec::EncodeBlocks(columns)) {
    Count(block.header, block.bytes.size(), intact);
    PutBlock(buffer, child, part, std::move(block));
  }
}

// Deletes the earlier versions of a lost block that have come back, and gives their samples.
absl::StatusOr<Columns> TakeEarlierVersions(tables::WriteBuffer& buffer, ChildId child, PartId part,
                                            TimeRange lost) {
  Columns all;
  tables::KeyRange rest{tables::Table::kBlocks,
                        BlockKey{child, part, BucketOf(lost.first()).first()}.Encode(),
                        BlockKey{child, part, BucketOf(lost.before).before}.Encode() + '\0'};
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto stored, buffer.First(rest));
    const auto key = stored ? BlockKey::Decode(stored->key) : std::nullopt;
    if (!key) return Slice(all, lost);
    if (key->part != part) {
      const TimeRange bucket = BucketOf(key->last);
      rest.begin =
          BlockKey{child, part, (key->part < part ? bucket.after : bucket.before) + Millis(1)}
              .Encode();
      continue;
    }
    rest.begin = stored->key + '\0';
    absl::StatusOr<Columns> columns = codec::DecodeBlock(stored->value);
    if (!columns.ok() || !RangeOf(*columns).Overlaps(lost)) continue;
    all = Merge(std::move(all), *std::move(columns));
    buffer.Delete(tables::Table::kBlocks, stored->key);
  }
}

}  // namespace

absl::Status AdoptBlock(tables::WriteBuffer& buffer, const BlockKey& key, std::string_view bytes,
                        tables::Damage& damage) {
  const std::optional<codec::Block> block = KeepIfValid(buffer, key, bytes, damage);
  if (!block) return absl::OkStatus();
  const BlockReader blocks(buffer, key.child);
  std::vector<BlockEntry> others;
  if (damage.Touches(tables::Table::kBlocks)) {
    GAPLESS_ASSIGN_OR_RETURN(others, EntriesIn(blocks, key.part, block->header.range));
  }
  if (others.empty() || others.front().header == block->header) {
    if (others.empty()) PutBlockEntry(buffer, key.child, key.part, *block);
    return absl::OkStatus();
  }
  // A sample never changes, so the union of a block's versions is right.
  GAPLESS_ASSIGN_OR_RETURN(Columns all, codec::DecodeBlock(block->bytes));
  for (const BlockEntry& other : others) {
    GAPLESS_ASSIGN_OR_RETURN(Columns columns, blocks.Decode(key.part, other));
    all = Merge(std::move(all), std::move(columns));
    DeleteBlock(buffer, key.child, key.part, other.range());
  }
  buffer.Delete(tables::Table::kBlocks, key.Encode());
  for (codec::Block& merged : codec::EncodeBlocks(all)) {
    PutBlock(buffer, key.child, key.part, std::move(merged));
  }
  return absl::OkStatus();
}

absl::Status DropIfStray(tables::WriteBuffer& buffer, const BlockKey& key, std::string_view bytes,
                         tables::Damage& damage) {
  const std::optional<codec::Block> block = KeepIfValid(buffer, key, bytes, damage);
  if (!block) return absl::OkStatus();
  const std::array anywhere{tables::KeyRange::All(tables::Table::kBlocks)};
  const BlockReader blocks(buffer, key.child, anywhere);
  GAPLESS_ASSIGN_OR_RETURN(const auto entry, blocks.First(key.part, block->header.range));
  if (entry && entry->header == block->header) return absl::OkStatus();
  if (entry && key.last > BucketOf(entry->range().first()).after) {
    // CheckInHoles takes what is left of a block that is lost.
    GAPLESS_ASSIGN_OR_RETURN(const auto current, blocks.Read(key.part, *entry));
    if (!current) return absl::OkStatus();
  }
  buffer.Delete(tables::Table::kBlocks, key.Encode());
  return absl::OkStatus();
}

absl::StatusOr<IntactBlocks> CountBlocks(tables::WriteBuffer& buffer, ChildId child,
                                         const Part& part, const tables::Damage& damage) {
  const BlockReader blocks(buffer, child);
  const bool state_is_damaged = damage.Touches(tables::Table::kState);
  IntactBlocks intact;
  GAPLESS_ASSIGN_OR_RETURN(const auto entries, EntriesIn(blocks, part.id(), kAllTime));
  for (const BlockEntry& entry : entries) {
    // What lies outside was evicted, and its deletion was lost.
    const TimeRange kept = state_is_damaged ? kAllTime : part.sealed();
    const bool has_nameless = (entry.header.dimensions & ~part.all_dimensions()) != 0;
    if (kept.Contains(entry.range()) && !has_nameless) {
      Count(entry.header, entry.bytes, intact);
      continue;
    }
    if (has_nameless) {
      intact.missing.push_back(entry.range());
      intact.nameless = intact.nameless.Hull(entry.range());
    }
    GAPLESS_ASSIGN_OR_RETURN(const Columns named,
                             blocks.Decode(part.id(), entry, part.all_dimensions()));
    DeleteBlock(buffer, child, part.id(), entry.range());
    Put(buffer, child, part.id(), Slice(named, kept), intact);
  }
  if (intact.samples == part.sealed_samples() && intact.nameless.empty()) return intact;

  for (const tables::KeyRange& hole : damage.holes) {
    intact.missing.push_back(SuspectsIn(hole, child, part));
  }
  const TimeRange sealed = part.sealed();
  // The part's record may be older than an eviction, whose span it then does not list.
  if (state_is_damaged) {
    intact.missing.push_back(
        intact.hull.empty() ? sealed : sealed.Intersect({sealed.after, intact.hull.after}));
  }
  std::erase_if(intact.missing, [](TimeRange range) { return range.empty(); });
  if (intact.missing.empty() && !state_is_damaged && intact.samples < part.sealed_samples()) {
    intact.missing.push_back(sealed);
  }
  return intact;
}

absl::StatusOr<IntactBlocks> CheckInHoles(tables::WriteBuffer& buffer, ChildId child,
                                          const Part& part,
                                          std::span<const tables::KeyRange> holes) {
  const BlockReader blocks(buffer, child, holes);
  IntactBlocks intact;
  GAPLESS_ASSIGN_OR_RETURN(const auto entries, EntriesIn(blocks, part.id(), kAllTime));
  for (const BlockEntry& entry : entries) {
    const tables::KeyRange key = tables::KeyRange::Only(
        tables::Table::kBlocks, BlockKey::Of(child, part.id(), entry.range()).Encode());
    if (std::ranges::any_of(holes, std::bind_front(&tables::KeyRange::Overlaps, &key))) {
      GAPLESS_ASSIGN_OR_RETURN(const auto block, blocks.Read(part.id(), entry));
      if (!block) {
        GAPLESS_ASSIGN_OR_RETURN(const Columns left,
                                 TakeEarlierVersions(buffer, child, part.id(), entry.range()));
        DeleteBlock(buffer, child, part.id(), entry.range());
        Put(buffer, child, part.id(), left, intact);
        intact.missing.push_back(entry.range());
        continue;
      }
    }
    Count(entry.header, entry.bytes, intact);
  }
  return intact;
}

absl::StatusOr<std::optional<PartId>> DropOrphans(tables::WriteBuffer& buffer,
                                                  const ChildStore& child, PartId from,
                                                  TimeRange& dropped) {
  const std::string end = StateKey::All(RecordKind::kBlockEntry, child.id()).end;
  for (size_t steps = 0; steps < kOrphansPerCommit; ++steps) {
    GAPLESS_ASSIGN_OR_RETURN(
        const auto next,
        buffer.First({tables::Table::kState, BlockEntryKey{child.id(), from}.Encode(), end}));
    if (!next) return std::nullopt;
    GAPLESS_ASSIGN_OR_RETURN(const BlockEntry entry, DecodeBlockEntry(next->key, next->value));
    from = BlockEntryKey::Decode(next->key).value().part;
    if (child.catalog().Has(from)) {
      from = After(from);
    } else {
      DeleteBlock(buffer, child.id(), from, entry.range());
      dropped = dropped.Hull(entry.range());
    }
  }
  return from;
}

}  // namespace gapless::store
