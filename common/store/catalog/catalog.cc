#include "common/store/catalog/catalog.h"

#include <algorithm>

namespace gapless {
namespace {

void Index(Chart& chart, const Part& part, size_t dimension) {
  chart.index->emplace(part.dimensions[dimension].labels,
                       SeriesRef{part.id, static_cast<DimensionId>(dimension)});
}

}  // namespace

Part* Catalog::Find(PartId id) const {
  const auto it = parts_.find(id);
  return it == parts_.end() ? nullptr : it->second.get();
}

Chart* Catalog::FindChart(const Labels& labels) const {
  const auto it = charts_.find(std::string_view(labels.packed()));
  return it == charts_.end() ? nullptr : it->second.get();
}

Part* Catalog::FindPart(const Labels& labels, uint32_t number) const {
  const Chart* chart = FindChart(labels);
  if (chart == nullptr) return nullptr;
  const auto it = std::ranges::lower_bound(chart->parts, number, {}, &Part::number);
  return it != chart->parts.end() && (*it)->number == number ? *it : nullptr;
}

Part* Catalog::FindByRemoteId(PartId remote_id) const {
  const auto it = by_remote_id_.find(remote_id);
  return it == by_remote_id_.end() ? nullptr : it->second;
}

std::optional<SeriesRef> Catalog::FindSeries(const Chart& chart, const Labels& dimension,
                                             size_t hint) {
  if (chart.index) {
    const auto it = chart.index->find(dimension);
    return it == chart.index->end() ? std::nullopt : std::optional(it->second);
  }
  const Part& part = *chart.parts.front();
  const size_t count = part.dimensions.size();
  for (size_t n = 0, i = hint < count ? hint : 0; n < count; ++n, i = i + 1 < count ? i + 1 : 0) {
    if (part.dimensions[i].labels == dimension) {
      return SeriesRef{part.id, static_cast<DimensionId>(i)};
    }
  }
  return std::nullopt;
}

bool Catalog::HasRoom(const Part& part, const Labels& dimension) {
  size_t bytes = dimension.packed().size();
  for (const Dimension& other : part.dimensions) bytes += other.labels.packed().size();
  return part.dimensions.size() < kMaxDimensions && bytes <= kMaxDefinitionBytes;
}

Part& Catalog::Add(PartId id, const Labels& labels, uint32_t number) {
  Chart* chart = FindChart(labels);
  if (chart == nullptr) {
    auto created = std::make_unique<Chart>(Chart{.labels = labels});
    chart = created.get();
    charts_.emplace(chart->labels.packed(), std::move(created));
  } else if (!chart->index) {
    chart->index = std::make_unique<absl::flat_hash_map<Labels, SeriesRef>>();
    const Part& only = *chart->parts.front();
    for (size_t i = 0; i < only.dimensions.size(); ++i) Index(*chart, only, i);
  }
  auto& part = parts_[id] =
      std::make_unique<Part>(Part{.id = id, .chart = chart, .number = number});
  chart->parts.insert(std::ranges::lower_bound(chart->parts, number, {}, &Part::number),
                      part.get());
  ordered_.emplace(id, part.get());
  return *part;
}

SeriesRef Catalog::AddDimension(Part& part, Labels labels) {
  const size_t dimension = part.dimensions.size();
  // Most parts keep the few dimensions that they start with, so spare capacity would be wasted.
  part.dimensions.reserve(dimension + 1);
  part.dimensions.push_back({.labels = std::move(labels)});
  if (part.chart->index) Index(*part.chart, part, dimension);
  ++series_count_;
  return {part.id, static_cast<DimensionId>(dimension)};
}

void Catalog::SetBinding(Part& part, std::optional<Binding> binding) {
  if (part.binding) by_remote_id_.erase(part.binding->remote_id);
  part.binding = std::move(binding);
  if (part.binding) by_remote_id_[part.binding->remote_id] = &part;
}

void Catalog::Remove(Part& part) {
  SetBinding(part, std::nullopt);
  series_count_ -= part.dimensions.size();
  Chart& chart = *part.chart;
  chart.parts.erase(std::ranges::find(chart.parts, &part));
  if (chart.parts.empty()) {
    charts_.erase(charts_.find(std::string_view(chart.labels.packed())));
  } else {
    for (const Dimension& dimension : part.dimensions) chart.index->erase(dimension.labels);
  }
  const PartId id = part.id;
  ordered_.erase(id);
  parts_.erase(id);
}

}  // namespace gapless
