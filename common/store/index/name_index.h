#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/store/catalog/part.h"
#include "common/store/format/derived_records.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

namespace gapless::store {

// Finds a child's parts on the disk by the labels of a chart or a series, or by the id that
// upstream has for them. Labels are known by a hash, so check what is found.
class NameIndex {
 public:
  NameIndex(tables::WriteBuffer& buffer, ChildId child) : buffer_(buffer), child_(child) {}

  // Without parts, if there is none.
  absl::StatusOr<ChartEntry> FindChart(const Labels& chart) const;
  void PutChart(const Labels& chart, const ChartEntry& entry);
  void DeleteChart(const Labels& chart);

  // Only for a chart of several parts.
  absl::StatusOr<std::optional<PartId>> FindSeries(const Labels& chart,
                                                   const Labels& dimension) const;
  void PutSeries(const Part& part);
  void DeleteSeries(const Part& part);

  absl::StatusOr<std::optional<PartId>> FindRemoteId(PartId remote_id) const;
  void PutRemoteId(PartId remote_id, PartId id);
  void DeleteRemoteId(PartId remote_id);
  void DeleteRemoteIds();

 private:
  std::string NameKey(const Labels& labels, uint64_t seed) const;
  std::string SeriesKey(const Labels& chart, const Labels& dimension) const;
  std::string RemoteKey(PartId remote_id) const;
  absl::StatusOr<ChartEntry> Read(const std::string& key) const;
  absl::StatusOr<std::optional<PartId>> ReadPart(const std::string& key) const;

  tables::WriteBuffer& buffer_;
  const ChildId child_;
};

}  // namespace gapless::store
