#include "common/replication/binder.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "common/model/status.h"

namespace gapless {
namespace {

// Leaves room for the parts that this store may have to add after it.
constexpr uint32_t kMaxPart = std::numeric_limits<int32_t>::max();

absl::StatusOr<std::vector<Labels>> GetDimensions(const v1::Definition& definition) {
  if (definition.dimensions_size() > static_cast<int>(kMaxDimensions)) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxDimensions, " dimensions"));
  }
  std::vector<Labels> dimensions;
  for (const std::string& packed : definition.dimensions()) {
    GAPLESS_ASSIGN_OR_RETURN(Labels labels, Labels::FromPacked(packed));
    GAPLESS_RETURN_IF_ERROR(CheckDimensionLabels(labels));
    if (std::ranges::count(dimensions, labels) > 0) {
      return absl::InvalidArgumentError("a chart has one dimension twice");
    }
    dimensions.push_back(std::move(labels));
  }
  return dimensions;
}

Metadata GetMetadata(const v1::Definition& definition) {
  const bool is_known = v1::MetricType_IsValid(definition.type());
  return {is_known ? static_cast<MetricType>(definition.type()) : MetricType::kUnknown,
          definition.help()};
}

absl::Status UnboundChart() { return absl::NotFoundError("a chart has no definition here"); }

}  // namespace

absl::StatusOr<Bound> Bind(Source& source, ChartId remote_id, const v1::Definition& definition,
                           SeriesRoom room) {
  GAPLESS_ASSIGN_OR_RETURN(const Labels labels, Labels::FromPacked(definition.labels()));
  GAPLESS_RETURN_IF_ERROR(CheckChartLabels(labels));
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Labels> dimensions, GetDimensions(definition));
  if (definition.part() > kMaxPart || definition.help().size() > kMaxHelpBytes) {
    return absl::InvalidArgumentError("a definition's part or help is past its limit");
  }

  Catalog& catalog = source.catalog();
  Chart* chart = catalog.FindPart(labels, definition.part());
  if (const Chart* bound = catalog.FindByRemoteId(remote_id); bound != nullptr && bound != chart) {
    return absl::InvalidArgumentError("one id names two charts");
  }
  const auto find = [&](size_t i) {
    const Family* family = catalog.FindFamily(labels);
    return family == nullptr ? std::nullopt : Catalog::FindSeries(*family, dimensions[i], i);
  };
  const DimensionMask active = room.active_at ? ~definition.ended_dimensions() : 0;
  const bool is_bound =
      chart != nullptr && chart->binding && chart->binding->remote_id == remote_id;
  const size_t known = is_bound ? chart->binding->remote_dimensions : 0;
  // Only the first dimensions can be bound, and a wiped child may number new ones before known
  // ones.
  size_t needed = dimensions.size();
  while (needed > 0 && ((active & MaskOf(needed - 1)) == 0 || !find(needed - 1))) --needed;
  size_t admitted = 0;
  for (; admitted < dimensions.size(); ++admitted) {
    if ((active & MaskOf(admitted)) == 0 || find(admitted)) continue;
    if (room.series > 0) {
      --room.series;
    } else if (admitted >= needed) {
      break;
    }
  }
  const bool is_partial = admitted < dimensions.size();
  if (is_partial && admitted == 0 && chart == nullptr) return Bound{.is_partial = true};

  if (chart == nullptr) chart = &source.AddChart(labels, definition.part());
  source.Describe(*chart->family, GetMetadata(definition));
  Binding binding{remote_id, static_cast<uint32_t>(admitted)};
  bool is_numbered_alike = true;
  for (size_t i = 0; i < admitted; ++i) {
    const auto found = find(i);
    const SeriesRef series = found ? *found : source.AddSeries(labels, dimensions[i], chart);
    binding.series.push_back(series);
    // Its samples may be long in coming, and it takes its room now.
    if (!found && (active & MaskOf(i)) != 0) {
      source.active_series().Presume(*catalog.Find(series.chart), MaskOf(series.dimension),
                                     *room.active_at);
    }
    is_numbered_alike &= binding.series[i] == SeriesRef{chart->id, static_cast<DimensionId>(i)};
  }
  if (is_numbered_alike) binding.series = std::vector<SeriesRef>();

  const Bound bound{chart, !chart->binding, chart->binding && !is_bound, admitted > known,
                    is_partial};
  catalog.SetBinding(*chart, std::move(binding));
  source.SaveState(*chart);
  return bound;
}

absl::StatusOr<Chart*> FindBound(const Source& source, ChartId remote_id) {
  Chart* chart = source.catalog().FindByRemoteId(remote_id);
  if (chart == nullptr) return UnboundChart();
  return chart;
}

absl::StatusOr<std::vector<Chart*>> FindBound(const Source& source, std::span<const Sample> rows) {
  const Catalog::Charts& bound = source.catalog().charts_by_remote_id();
  std::vector<Chart*> charts(rows.size());
  auto it = bound.end();
  for (size_t i = 0; i < rows.size(); ++i) {
    // A row's charts mostly come in order of id.
    const ChartId id = rows[i].series.chart;
    if (it != bound.end() && it->first != id) ++it;
    if (it == bound.end() || it->first != id) it = bound.find(id);
    if (it == bound.end()) return UnboundChart();
    charts[i] = it->second;
  }
  return charts;
}

absl::StatusOr<SeriesRef> LocalSeries(const Source& source, const Chart& chart,
                                      DimensionId remote_dimension) {
  if (IsNumberedAlike(chart, remote_dimension)) return SeriesRef{chart.id, remote_dimension};
  if (!chart.binding || remote_dimension >= chart.binding->remote_dimensions) {
    return absl::InvalidArgumentError("a sample is of a dimension that was never defined");
  }
  const SeriesRef series = chart.binding->series[remote_dimension];
  if (series.chart != chart.id && source.catalog().Find(series.chart) == nullptr) {
    return absl::NotFoundError("a series has no definition here");
  }
  return series;
}

}  // namespace gapless
