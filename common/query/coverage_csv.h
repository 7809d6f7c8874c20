#pragma once

#include <cstdint>
#include <string_view>

#include "common/query/csv.h"

namespace gapless::query {

// A coverage report as CSV, the same from the HTTP route and from gaplessctl.
class CoverageCsv {
 public:
  // `sink` must outlive the writer.
  explicit CoverageCsv(const CsvWriter::Sink& sink);

  // Adds the chart's total. An empty `chart` stands for any of the child's, and has none.
  absl::Status BeginChart(std::string_view child, std::string_view chart, TimeRange range,
                          uint64_t samples);
  // A span of that chart that is not whole.
  absl::Status AddSpan(TimeRange range, std::string_view state, std::string_view reason,
                       std::string_view explanation);
  absl::Status Finish() { return csv_.Finish(); }

 private:
  CsvWriter& BeginRow(TimeRange range);

  CsvWriter csv_;
  CsvText child_{""};
  CsvText chart_{""};
};

}  // namespace gapless::query
