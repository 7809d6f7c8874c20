#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "common/store/catalog/part.h"

namespace gapless::store {

// The charts, parts and series of one child, in memory. Pointers to a part last until it is
// removed.
class Catalog {
 public:
  using Parts = absl::btree_map<PartId, Part*>;

  // In order of id.
  const Parts& parts() const { return ordered_; }
  size_t chart_count() const { return charts_.size(); }
  size_t series_count() const { return series_count_; }

  Part* Find(PartId id) const;
  Part* FindPart(const Labels& labels, uint32_t number) const;
  const Chart* FindChart(const Labels& labels) const;
  std::optional<SeriesRef> FindSeries(const SeriesName& name) const;
  // `hint` is the dimension to try first.
  static std::optional<SeriesRef> FindSeries(const Chart& chart, const Labels& dimension,
                                             size_t hint = 0);
  static bool HasRoom(const Part& part, const Labels& dimension);

  Part& Add(PartId id, const Labels& labels, uint32_t number);
  SeriesRef AddDimension(Part& part, Labels labels);
  // Describes the whole chart of `part`.
  static void Describe(Part& part, const Metadata& metadata) { part.chart_->metadata = metadata; }
  void Remove(Part& part);

 private:
  // A chart's key points at its own labels.
  absl::flat_hash_map<std::string_view, std::unique_ptr<Chart>> charts_;
  absl::flat_hash_map<PartId, std::unique_ptr<Part>> parts_;
  Parts ordered_;
  size_t series_count_ = 0;
};

}  // namespace gapless::store
