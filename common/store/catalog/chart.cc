#include "common/store/catalog/chart.h"

#include <utility>

#include "common/store/catalog/several_parts.h"

namespace gapless::store {

Chart::Chart(Labels chart_labels) : labels(std::move(chart_labels)) {}
Chart::~Chart() = default;

size_t Chart::part_count() const { return several_ ? several_->parts.size() : 1; }

std::vector<PartId> Chart::PartIds() const {
  if (!several_) return {only_->id()};
  std::vector<PartId> ids;
  ids.reserve(several_->parts.size());
  for (const auto& [number, id] : several_->parts) ids.push_back(id);
  return ids;
}

}  // namespace gapless::store
