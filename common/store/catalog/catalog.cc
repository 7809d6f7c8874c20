#include "common/store/catalog/catalog.h"

#include <algorithm>
#include <utility>

namespace gapless::store {
namespace {

void Index(Chart& chart, const Part& part, size_t dimension) {
  chart.index->emplace(part.dimensions()[dimension].labels,
                       SeriesRef{part.id(), static_cast<DimensionId>(dimension)});
}

}  // namespace

Part* Catalog::Find(PartId id) const {
  const auto it = parts_.find(id);
  return it == parts_.end() ? nullptr : it->second.get();
}

const Chart* Catalog::FindChart(const Labels& labels) const {
  const auto it = charts_.find(std::string_view(labels.packed()));
  return it == charts_.end() ? nullptr : it->second.get();
}

Part* Catalog::FindPart(const Labels& labels, uint32_t number) const {
  const Chart* chart = FindChart(labels);
  if (chart == nullptr) return nullptr;
  const auto it = std::ranges::lower_bound(chart->parts, number, {}, &Part::number);
  return it != chart->parts.end() && (*it)->number() == number ? *it : nullptr;
}

std::optional<SeriesRef> Catalog::FindSeries(const SeriesName& name) const {
  const Chart* chart = FindChart(name.chart);
  return chart == nullptr ? std::nullopt : FindSeries(*chart, name.dimension);
}

std::optional<SeriesRef> Catalog::FindSeries(const Chart& chart, const Labels& dimension,
                                             size_t hint) {
  if (chart.index) {
    const auto it = chart.index->find(dimension);
    return it == chart.index->end() ? std::nullopt : std::optional(it->second);
  }
  const Part& part = *chart.parts.front();
  const size_t count = part.dimensions().size();
  for (size_t n = 0, i = hint < count ? hint : 0; n < count; ++n, i = i + 1 < count ? i + 1 : 0) {
    if (part.dimensions()[i].labels == dimension) {
      return SeriesRef{part.id(), static_cast<DimensionId>(i)};
    }
  }
  return std::nullopt;
}

bool Catalog::HasRoom(const Part& part, const Labels& dimension) {
  size_t bytes = dimension.packed().size();
  for (const Dimension& other : part.dimensions()) bytes += other.labels.packed().size();
  return part.dimensions().size() < kMaxDimensions && bytes <= kMaxDefinitionBytes;
}

Part& Catalog::Add(PartId id, const Labels& labels, uint32_t number) {
  const auto found = charts_.find(std::string_view(labels.packed()));
  Chart* chart = found == charts_.end() ? nullptr : found->second.get();
  if (chart == nullptr) {
    auto created = std::make_unique<Chart>(Chart{.labels = labels});
    chart = created.get();
    charts_.emplace(chart->labels.packed(), std::move(created));
  } else if (!chart->index) {
    chart->index = std::make_unique<absl::flat_hash_map<Labels, SeriesRef>>();
    const Part& only = *chart->parts.front();
    for (size_t i = 0; i < only.dimensions().size(); ++i) Index(*chart, only, i);
  }
  auto& part = parts_[id] = std::unique_ptr<Part>(new Part());
  part->id_ = id;
  part->chart_ = chart;
  part->number_ = number;
  chart->parts.insert(std::ranges::lower_bound(chart->parts, number, {}, &Part::number),
                      part.get());
  ordered_.emplace(id, part.get());
  return *part;
}

SeriesRef Catalog::AddDimension(Part& part, Labels labels) {
  const size_t dimension = part.dimensions().size();
  // Most parts keep the few dimensions that they start with, so spare capacity would be wasted.
  part.dimensions_.reserve(dimension + 1);
  part.dimensions_.push_back({.labels = std::move(labels)});
  if (part.chart().index) Index(*part.chart_, part, dimension);
  ++series_count_;
  return {part.id(), static_cast<DimensionId>(dimension)};
}

void Catalog::Remove(Part& part) {
  series_count_ -= part.dimensions().size();
  Chart& chart = *part.chart_;
  chart.parts.erase(std::ranges::find(chart.parts, &part));
  if (chart.parts.empty()) {
    charts_.erase(charts_.find(std::string_view(chart.labels.packed())));
  } else {
    for (const Dimension& dimension : part.dimensions()) chart.index->erase(dimension.labels);
  }
  const PartId id = part.id();
  ordered_.erase(id);
  parts_.erase(id);
}

}  // namespace gapless::store
