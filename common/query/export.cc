#include "common/query/export.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "common/base/status.h"
#include "common/query/csv.h"
#include "common/query/sample_text.h"

namespace gapless::query {
namespace {

// Text has no form for histograms and exemplars, so it names each such series once.
class LeftOut {
 public:
  // What to say, if these are the first rows of their series.
  std::optional<std::string_view> Take(const PartRows& rows) {
    if (std::exchange(last_, rows.names) == rows.names) return std::nullopt;
    return rows.names->kind == ValueKind::kHistogram ? "left out: native histograms"
                                                     : "left out: exemplars";
  }

 private:
  std::shared_ptr<const PartNames> last_;
};

}  // namespace

absl::Status Export(store::Store& store, Query query,
                    const std::function<absl::Status(std::string_view)>& write) {
  constexpr size_t kPieceBytes = size_t{64} * 1024;
  Scan scan(store, std::move(query));
  std::string text;
  LeftOut left_out;
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto rows, scan.Next());
    if (!rows) return text.empty() ? absl::OkStatus() : write(text);
    for (const auto& [dimension, points, payloads] : rows->columns) {
      const std::string prefix = SeriesPrefix(rows->names->LabelsOf(dimension));
      if (rows->names->kind != ValueKind::kFloat) {
        if (const auto words = left_out.Take(*rows)) {
          text.append("# ").append(*words).append(" of ").append(prefix) += '\n';
          GAPLESS_RETURN_IF_ERROR(write(std::exchange(text, {})));
        }
        continue;
      }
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
  LeftOut left_out;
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
      const CsvText labels(LabelsText(WithKind(names.dimensions[dimension], ValueKind::kFloat)));
      if (names.kind != ValueKind::kFloat) {
        if (const auto words = left_out.Take(*rows)) {
          csv.Add(points.front().time).Add(child).Add(metric).Add(job).Add(instance).Add(labels);
          GAPLESS_RETURN_IF_ERROR(csv.Add(CsvText(*words)).EndRow());
        }
        continue;
      }
      for (const Point point : points) {
        if (point.bits == kStaleMarkerBits) continue;
        csv.Add(point.time).Add(child).Add(metric).Add(job).Add(instance).Add(labels);
        GAPLESS_RETURN_IF_ERROR(csv.Add(FromBits(point.bits)).EndRow());
      }
    }
  }
}

}  // namespace gapless::query
