#include "common/query/chart_scan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/status.h"

namespace gapless::query {
namespace {

void AddPart(const store::Part& part, ChartOutline& chart) {
  const uint64_t samples = part.sealed_samples() + part.head_samples();
  const TimeRange held = part.kind() == ValueKind::kExemplar ? TimeRange{} : part.held();
  chart.parts.push_back({part.id(), part.dimensions().size(), samples, part.extent(), held,
                         part.revision(), part.changed()});
  chart.series += part.dimensions().size();
  chart.samples += samples;
  chart.bytes += part.sealed_bytes();
  for (const store::Dimension& series : part.dimensions()) chart.bytes += series.head.heap_bytes();
  if (part.head_payloads() != nullptr) chart.bytes += part.head_payloads()->heap_bytes();
  chart.held = chart.held.Hull(part.held());
  chart.pending = std::max(chart.pending, part.ledger().PendingLength());
  AddGapsOf(part, kAllTime, chart.gaps);
}

}  // namespace

absl::Status ScanCharts(
    store::Store& store, const ChartScope& scope,
    absl::FunctionRef<store::PartCursor::Step(const store::ChildStore&)> visit_child,
    absl::FunctionRef<bool(const ChartOutline&)> visit_chart) {
  using enum store::PartCursor::Step;
  store::PartCursor cursor(scope.parts, scope.from);
  std::optional<ChartOutline> open;
  bool was_met_before = false;  // By an earlier scan, which this one continues.
  const auto close = [&] {
    std::optional<ChartOutline> chart = std::exchange(open, std::nullopt);
    if (!chart || std::exchange(was_met_before, false)) return true;
    std::ranges::sort(chart->parts, {}, &ChartOutline::Part::id);
    return visit_chart(*chart);
  };
  const auto is_chosen = [&](const store::ChildStore& child, const store::Part& part) {
    return (!scope.parts.filter || scope.parts.filter(store::Summary::Of(part))) &&
           (!scope.chooses || scope.chooses(child, part));
  };
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    if (part != nullptr && open && cursor.is_on_detour()) {
      was_met_before |= child.name() == scope.from.child && part->id() < scope.from.part &&
                        is_chosen(child, *part);
      AddPart(*part, *open);
      return kNext;
    }
    if (!close()) return kStop;
    if (part == nullptr) return visit_child(child);
    if (!is_chosen(child, *part)) return kNext;
    const store::Chart& chart = part->chart();
    open = {child.name(), chart.labels, chart.metadata, part->id(), child.last_change()};
    AddPart(*part, *open);
    store::PartSet others;
    if (chart.part_count() > 1) {
      for (const PartId id : chart.PartIds()) others.Add(id);
    }
    cursor.Detour(std::move(others));
    return kNext;
  };
  GAPLESS_RETURN_IF_ERROR(cursor.Walk(store, visit));
  close();
  return absl::OkStatus();
}

}  // namespace gapless::query
