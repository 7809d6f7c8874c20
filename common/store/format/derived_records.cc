#include "common/store/format/derived_records.h"

#include <bit>

#include "common/store/format/keys.h"
#include "common/store/format/proto_fields.h"

namespace gapless::store {

BlockEntry BlockEntry::Of(const codec::Block& block) {
  const codec::BlockHeader& header = block.header;
  const codec::RowTimes rows = codec::DescribeRows(block.bytes);
  const bool is_full = header.samples == header.rows * std::popcount(header.dimensions);
  return {header, block.bytes.size(), rows.longest_silence,
          is_full ? std::optional(rows.hash) : std::nullopt};
}

std::string EncodeBlockEntry(const BlockEntry& entry) {
  pb::BlockEntry record;
  record.set_length(entry.range().length().count());
  record.set_dimensions(entry.header.dimensions);
  record.set_rows(entry.header.rows);
  record.set_samples(entry.header.samples);
  record.set_kind(Raw(entry.header.kind));
  record.set_payload_bytes(entry.header.payload_bytes);
  record.set_bytes(entry.bytes);
  record.set_longest_silence(entry.longest_silence.count());
  if (entry.times_hash) record.set_times_hash(*entry.times_hash);
  return record.SerializeAsString();
}

absl::StatusOr<BlockEntry> DecodeBlockEntry(std::string_view key, std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::BlockEntry>(bytes));
  const auto decoded = BlockEntryKey::Decode(key);
  if (!decoded || record.length() <= 0 || record.length() > ToUnixMillis(decoded->last)) {
    return Malformed("block entry");
  }
  return BlockEntry{{{decoded->last - Millis(record.length()), decoded->last},
                     record.dimensions(),
                     record.rows(),
                     record.samples(),
                     static_cast<ValueKind>(record.kind()),
                     record.payload_bytes()},
                    record.bytes(),
                    Millis(record.longest_silence()),
                    record.has_times_hash() ? std::optional(record.times_hash()) : std::nullopt};
}

std::string EncodePage(const Page& page, PageMask unindexed) {
  const Summary& summary = page.summary;
  pb::Page record;
  record.set_parts(page.parts);
  record.set_indexed(page.indexed);
  record.set_unindexed(unindexed);
  record.set_shared(page.shared);
  record.set_priority(page.priority);
  record.set_last_change(Raw(summary.last_change));
  PutSpan(summary.extent, *record.mutable_extent());
  PutSpan(summary.held, *record.mutable_held());
  record.set_first_end(ToUnixMillis(summary.first_end));
  record.set_active_until(ToUnixMillis(summary.active_until));
  if (summary.is_pending()) record.set_pending_after(ToUnixMillis(summary.pending_after));
  record.set_removed_until(ToUnixMillis(summary.removed_until));
  record.set_has_gaps(summary.has_gaps);
  record.set_waits_for_source(summary.waits_for_source);
  record.set_waits_unbound(summary.waits_unbound);
  return record.SerializeAsString();
}

std::optional<std::pair<Page, PageMask>> DecodePage(std::string_view bytes) {
  const auto record = Parse<pb::Page>(bytes);
  if (!record.ok()) return std::nullopt;
  const Summary summary{.last_change = Revision{record->last_change()},
                        .extent = RangeOf(record->extent()),
                        .held = RangeOf(record->held()),
                        .first_end = FromUnixMillis(record->first_end()),
                        .active_until = FromUnixMillis(record->active_until()),
                        .pending_after = record->has_pending_after()
                                             ? FromUnixMillis(record->pending_after())
                                             : kAllTime.before,
                        .removed_until = FromUnixMillis(record->removed_until()),
                        .has_gaps = record->has_gaps(),
                        .waits_for_source = record->waits_for_source(),
                        .waits_unbound = record->waits_unbound()};
  return std::pair(
      Page{record->parts(), record->indexed(), record->shared(), summary, record->priority()},
      record->unindexed());
}

std::string EncodeTotals(const Totals& totals) {
  pb::Totals record;
  record.set_charts(totals.charts);
  record.set_series(totals.series);
  record.set_pending_parts(totals.pending_parts);
  record.set_pending_millis(totals.pending_millis);
  return record.SerializeAsString();
}

absl::StatusOr<Totals> DecodeTotals(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Totals>(bytes));
  return Totals{record.charts(), record.series(), record.pending_parts(), record.pending_millis()};
}

std::string EncodePostings(std::span<const PartId> ids) {
  pb::Postings record;
  uint32_t last = 0;
  for (const PartId id : ids) record.add_steps(Raw(id) - std::exchange(last, Raw(id)));
  return record.SerializeAsString();
}

absl::StatusOr<std::vector<PartId>> DecodePostings(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Postings>(bytes));
  std::vector<PartId> ids;
  ids.reserve(record.steps_size());
  uint32_t id = 0;
  for (const uint32_t step : record.steps()) ids.push_back(PartId{id += step});
  return ids;
}

std::string EncodeChartEntry(const ChartEntry& entry) {
  pb::NameEntry record;
  std::pair<uint32_t, PartId> last;
  for (const auto& [number, id] : entry.parts) {
    record.add_parts(int64_t{Raw(id)} - Raw(last.second));
    record.add_numbers(number - last.first);
    last = {number, id};
  }
  // Nearly all entries have one part, of number 0.
  if (last.first == 0) record.clear_numbers();
  record.set_type(Raw(entry.metadata.type));
  record.set_help(entry.metadata.help.str());
  record.set_described_revision(Raw(entry.described));
  return record.SerializeAsString();
}

absl::StatusOr<ChartEntry> DecodeChartEntry(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::NameEntry>(bytes));
  ChartEntry entry{.metadata = {static_cast<MetricType>(record.type()), record.help()},
                   .described = Revision{record.described_revision()}};
  uint32_t number = 0;
  uint32_t id = 0;
  for (int i = 0; i < record.parts_size(); ++i) {
    number += i < record.numbers_size() ? record.numbers(i) : 0;
    id += static_cast<uint32_t>(record.parts(i));
    entry.parts.emplace_back(number, PartId{id});
  }
  return entry;
}

}  // namespace gapless::store
