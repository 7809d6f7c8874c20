#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/write_batch.h"
#include "tests/support/trace.h"

namespace gapless {

// The same fields always give the same samples.
struct DataSet {
  // "backlog", "noisy", "trace" (whose shape and interval are its own), "chart" (one noisy chart),
  // "charts" (each series is a chart), or "churn" (so many series are active at a time).
  std::string kind = "backlog";
  size_t series = 2000;
  size_t rows = 5400;
  size_t interval_seconds = 1;
  int squeeze = 1;         // The rows lie this many times closer together, with the same values.
  int64_t end_millis = 0;  // The time of the last row. 0 keeps the trace's own times.
  size_t first_rows = 0;   // Unless 0, the rows after these are left out.
};

Trace Generate(const DataSet& data);

// The labels of a series such as up{a="b"}, sorted and without the empty ones.
Labels ParseLabels(std::string_view series);

// The parts of a WriteBatch.
std::vector<SeriesName> NamesOf(const Trace& trace);
std::vector<WriteBatch::Entry> EntriesOf(const Trace& trace, size_t row);

}  // namespace gapless
