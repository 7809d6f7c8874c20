#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/query/gaps.h"
#include "common/store/part_cursor.h"

namespace gapless::query {

// What is known of a chart without reading its samples.
struct ChartOutline {
  struct Part {
    PartId id{};
    size_t series = 0;
    uint64_t samples = 0;
    TimeRange extent;
    TimeRange held;  // Empty for exemplars, which say nothing of when a series was collected.
    Revision revision{};
    store::ChangedSpans changed;
  };

  std::string child;
  Labels labels;
  Metadata metadata;
  // The first of its parts that the scan chose. A scan that starts here starts with this chart.
  PartId place{};
  // It has every change to the child up to this.
  Revision as_of{};
  std::vector<Part> parts;  // In order of id.

  // Of all parts together.
  size_t series = 0;
  uint64_t samples = 0;
  uint64_t bytes = 0;  // Of the blocks, and of the head in memory.
  TimeRange held;
  Millis pending{0};  // Of the part that lacks most.
  Gaps gaps;
};

struct ChartScope {
  store::PartScope parts;
  // A chart is met if it has a part in the scope that this takes, or any if it is empty.
  std::function<bool(const store::ChildStore&, const store::Part&)> chooses;
  store::PartCursor::Position from;
};

// Walks charts by child and place. Both visitors may be called with the store's lock held.
// `visit_child` is as PartCursor's visit with a null part, and `visit_chart` returns whether to go
// on. A chart of many parts takes several turns at the lock.
absl::Status ScanCharts(
    store::Store& store, const ChartScope& scope,
    absl::FunctionRef<store::PartCursor::Step(const store::ChildStore&)> visit_child,
    absl::FunctionRef<bool(const ChartOutline&)> visit_chart);

}  // namespace gapless::query
