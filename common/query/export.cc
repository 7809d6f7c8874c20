#include "common/query/export.h"

#include <string>

#include "common/base/status.h"
#include "common/query/csv.h"
#include "common/query/sample_text.h"

namespace gapless::query {

absl::Status Export(store::Store& store, Query query,
                    const std::function<absl::Status(std::string_view)>& write) {
  constexpr size_t kPieceBytes = size_t{64} * 1024;
  Scan scan(store, std::move(query));
  std::string text;
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto rows, scan.Next());
    if (!rows) return text.empty() ? absl::OkStatus() : write(text);
    for (const auto& [dimension, points, payloads] : rows->columns) {
      const std::string prefix = SeriesPrefix(rows->names->LabelsOf(dimension));
      for (const Point point : points) {
        if (point.bits != kStaleMarkerBits) AppendSampleLine(prefix, point, text);
        if (text.size() < kPieceBytes) continue;
        GAPLESS_RETURN_IF_ERROR(write(text));
        text.clear();
      }
    }
  }
}

absl::Status ExportCsv(store::Store& store, Query query,
                       const std::function<absl::Status(std::string_view)>& write) {
  CsvWriter csv(write, {"time_utc", "child", "metric", "job", "instance", "labels", "value"});
  Scan scan(store, std::move(query));
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto rows, scan.Next());
    if (!rows) return csv.Finish();
    const PartNames& names = *rows->names;
    const CsvText child(names.child);
    const CsvText metric(names.labels.Get(kNameLabel));
    const CsvText job(names.labels.Get(kJobLabel));
    const CsvText instance(names.labels.Get(kInstanceLabel));
    for (const auto& [dimension, points, payloads] : rows->columns) {
      const CsvText labels(LabelsText(names.dimensions[dimension]));
      for (const Point point : points) {
        if (point.bits == kStaleMarkerBits) continue;
        csv.Add(point.time).Add(child).Add(metric).Add(job).Add(instance).Add(labels);
        GAPLESS_RETURN_IF_ERROR(csv.Add(FromBits(point.bits)).EndRow());
      }
    }
  }
}

}  // namespace gapless::query
