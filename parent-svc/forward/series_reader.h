#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/store/store.h"
#include "parent-svc/forward/series_run.h"

namespace gapless::forward {

struct SeriesRange {
  const SeriesKey* series = nullptr;
  TimeRange range;
};

// The start of what a store has in a range of one series.
struct Reading {
  absl::Status fault;  // If set, nothing is covered.
  TimeRange covered;
  std::vector<Point> points;
  Payloads payloads;
  // The start of the range, as far as the store has removed it, and why.
  TimeRange removed;
  std::string removal;
};

// Reads about a block of each, without what is deleted. Writes go on meanwhile.
absl::StatusOr<std::vector<Reading>> ReadSeries(store::Store& store,
                                                std::span<const SeriesRange> wanted);

// The ranges that the deletions among `decisions` take of the series.
std::vector<TimeRange> DeletedOf(const SeriesKey& series, const Decisions& decisions);

SeriesKey KeyOf(const store::ChildStore& child, const store::Part& part, size_t dimension);

}  // namespace gapless::forward
