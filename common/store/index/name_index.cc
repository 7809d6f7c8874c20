#include "common/store/index/name_index.h"

#include <xxhash.h>

#include "common/base/status.h"
#include "common/tables/key_bytes.h"

namespace gapless::store {
namespace {

constexpr uint64_t kChartSeed = 0;

std::string EncodePart(PartId id) { return EncodeChartEntry({.parts = {{0, id}}}); }

}  // namespace

// With 96 bits, two of a billion names share a key once in 10^11 stores.
std::string NameIndex::NameKey(const Labels& labels, uint64_t seed) const {
  const XXH128_hash_t hash =
      XXH3_128bits_withSeed(labels.packed().data(), labels.packed().size(), seed);
  std::string key = KeyPrefix(RecordKind::kName, child_);
  tables::AppendBigEndian(key, hash.high64, 8);
  tables::AppendBigEndian(key, hash.low64, 4);
  return key;
}

std::string NameIndex::SeriesKey(const Labels& chart, const Labels& dimension) const {
  return NameKey(dimension, XXH3_64bits(chart.packed().data(), chart.packed().size()));
}

std::string NameIndex::RemoteKey(PartId remote_id) const {
  return StateKey{RecordKind::kRemoteId, child_, Raw(remote_id)}.Encode();
}

absl::StatusOr<ChartEntry> NameIndex::Read(const std::string& key) const {
  GAPLESS_ASSIGN_OR_RETURN(const auto value, buffer_.Get(tables::Table::kState, key));
  if (!value) return ChartEntry();
  absl::StatusOr<ChartEntry> entry = DecodeChartEntry(*value);
  return entry.ok() ? std::move(entry) : buffer_.NoteRead(entry.status());
}

absl::StatusOr<std::optional<PartId>> NameIndex::ReadPart(const std::string& key) const {
  GAPLESS_ASSIGN_OR_RETURN(const ChartEntry entry, Read(key));
  return entry.parts.empty() ? std::nullopt : std::optional(entry.parts.front().second);
}

absl::StatusOr<ChartEntry> NameIndex::FindChart(const Labels& chart) const {
  return Read(NameKey(chart, kChartSeed));
}

void NameIndex::PutChart(const Labels& chart, const ChartEntry& entry) {
  buffer_.Put(tables::Table::kState, NameKey(chart, kChartSeed), EncodeChartEntry(entry));
}

void NameIndex::DeleteChart(const Labels& chart) {
  buffer_.Delete(tables::Table::kState, NameKey(chart, kChartSeed));
}

absl::StatusOr<std::optional<PartId>> NameIndex::FindSeries(const Labels& chart,
                                                            const Labels& dimension) const {
  return ReadPart(SeriesKey(chart, dimension));
}

void NameIndex::PutSeries(const Part& part) {
  const std::string value = EncodePart(part.id());
  for (const Dimension& series : part.dimensions()) {
    buffer_.Put(tables::Table::kState, SeriesKey(part.chart().labels, series.labels), value);
  }
}

void NameIndex::DeleteSeries(const Part& part) {
  for (const Dimension& series : part.dimensions()) {
    buffer_.Delete(tables::Table::kState, SeriesKey(part.chart().labels, series.labels));
  }
}

absl::StatusOr<std::optional<PartId>> NameIndex::FindRemoteId(PartId remote_id) const {
  return ReadPart(RemoteKey(remote_id));
}

void NameIndex::PutRemoteId(PartId remote_id, PartId id) {
  buffer_.Put(tables::Table::kState, RemoteKey(remote_id), EncodePart(id));
}

void NameIndex::DeleteRemoteId(PartId remote_id) {
  buffer_.Delete(tables::Table::kState, RemoteKey(remote_id));
}

void NameIndex::DeleteRemoteIds() {
  buffer_.DeleteRange(StateKey::All(RecordKind::kRemoteId, child_));
}

}  // namespace gapless::store
