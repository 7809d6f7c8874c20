#include "common/query/coverage_csv.h"

namespace gapless::query {

CoverageCsv::CoverageCsv(const CsvWriter::Sink& sink)
    : csv_(sink, {"child", "chart", "after_utc", "before_utc", "samples", "state", "reason",
                  "explanation"}) {}

CsvWriter& CoverageCsv::BeginRow(TimeRange range) {
  return csv_.Add(child_).Add(chart_).Add(range.after).Add(range.before);
}

absl::Status CoverageCsv::BeginChart(std::string_view child, std::string_view chart,
                                     TimeRange range, uint64_t samples) {
  child_ = CsvText(child);
  chart_ = CsvText(chart);
  if (chart.empty()) return absl::OkStatus();
  BeginRow(range).Add(samples).Add(CsvText("total"));
  return csv_.Add(CsvText("")).Add(CsvText("")).EndRow();
}

absl::Status CoverageCsv::AddSpan(TimeRange range, std::string_view state, std::string_view reason,
                                  std::string_view explanation) {
  BeginRow(range).Add(CsvText("")).Add(CsvText(state));
  return csv_.Add(CsvText(reason)).Add(CsvText(explanation)).EndRow();
}

}  // namespace gapless::query
