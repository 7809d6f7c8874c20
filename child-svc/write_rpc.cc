#include "child-svc/write_rpc.h"

#include <vector>

#include "child-svc/input/refusals.h"
#include "common/admin/fields.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// The batch repeats a chart's labels for each dimension, so a small request could take a huge
// amount of memory.
constexpr size_t kMaxSeriesBytes = size_t{64} << 20;

absl::Status AboutElement(std::string_view field, int index, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(ToAbsl(field), "[", index, "]: ", status.message())};
}

class BatchBuilder {
 public:
  BatchBuilder(std::string_view child, Time now) : child_(child), now_(now) {}

  const WriteBatch& batch() const { return batch_; }

  absl::Status AddChart(const v1::WriteRequest::Chart& chart) {
    first_series_ = static_cast<uint32_t>(batch_.series.size());
    if (chart.dimensions().empty()) GAPLESS_RETURN_IF_ERROR(AddSeries(chart, {}));
    for (int i = 0; i < chart.dimensions_size(); ++i) {
      GAPLESS_RETURN_IF_ERROR(AboutElement("dimensions", i, AddSeries(chart, chart.dimensions(i))));
    }
    for (int i = 0; i < chart.rows_size(); ++i) {
      GAPLESS_RETURN_IF_ERROR(AboutElement("rows", i, AddRow(chart.rows(i))));
    }
    if (!v1::MetricType_IsValid(chart.type()))
      return absl::InvalidArgumentError("the type is unknown");
    if (chart.help().size() > kMaxHelpBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("help is past the limit of ", kMaxHelpBytes, " bytes"));
    }
    if (chart.type() != v1::METRIC_TYPE_UNSPECIFIED || !chart.help().empty()) {
      batch_.descriptions.push_back(
          {batch_.series.back().chart, {static_cast<MetricType>(chart.type()), chart.help()}});
    }
    return absl::OkStatus();
  }

 private:
  absl::Status AddSeries(const v1::WriteRequest::Chart& chart,
                         const v1::WriteRequest::Dimension& dimension) {
    std::vector<Label> labels{{kNameLabel, chart.name()}};
    if (!chart.job().empty()) labels.push_back({kJobLabel, chart.job()});
    if (!chart.instance().empty()) labels.push_back({kInstanceLabel, chart.instance()});
    for (const auto& [name, value] : dimension.labels()) labels.push_back({name, value});
    GAPLESS_ASSIGN_OR_RETURN(SeriesName name, SeriesName::From(labels, child_));
    series_bytes_ += sizeof(name) + name.chart.packed().size() + name.dimension.packed().size();
    if (series_bytes_ > kMaxSeriesBytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the labels of all series are past the limit of ", kMaxSeriesBytes, " bytes"));
    }
    batch_.series.push_back(std::move(name));
    return absl::OkStatus();
  }

  absl::Status AddRow(const v1::WriteRequest::Row& row) {
    Time time = now_;
    if (row.has_time()) {
      GAPLESS_ASSIGN_OR_RETURN(time, admin::GetTime(row.time(), "time"));
    }
    const size_t dimensions = batch_.series.size() - first_series_;
    const size_t expected = row.dimensions().empty() ? dimensions : row.dimensions_size();
    if (static_cast<size_t>(row.values_size()) != expected) {
      return absl::InvalidArgumentError(
          absl::StrCat(row.values_size(), " values for ", expected, " dimensions"));
    }
    for (int i = 0; i < row.values_size(); ++i) {
      const uint32_t dimension = row.dimensions().empty() ? i : row.dimensions(i);
      if (dimension >= dimensions) {
        return absl::InvalidArgumentError(
            absl::StrCat("dimension ", dimension, " is not among the chart's ", dimensions));
      }
      batch_.samples.push_back({first_series_ + dimension, {time, ToBits(row.values(i))}});
    }
    return absl::OkStatus();
  }

  const std::string_view child_;
  const Time now_;
  WriteBatch batch_;
  uint32_t first_series_ = 0;
  size_t series_bytes_ = 0;
};

absl::StatusCode CodeOf(RefusalCause cause) {
  switch (cause) {
    case RefusalCause::kConflict:
      return absl::StatusCode::kAlreadyExists;
    case RefusalCause::kSeriesLimit:
      return absl::StatusCode::kResourceExhausted;
    default:
      return absl::StatusCode::kOutOfRange;
  }
}

}  // namespace

absl::Status WriteCharts(SampleSink& sink, std::string_view child, Time now,
                         const v1::WriteRequest& request, v1::WriteResponse& response) {
  BatchBuilder builder(child, now);
  for (int i = 0; i < request.charts_size(); ++i) {
    GAPLESS_RETURN_IF_ERROR(AboutElement("charts", i, builder.AddChart(request.charts(i))));
  }
  GAPLESS_ASSIGN_OR_RETURN(const WriteResult result, sink.Write(builder.batch(), "write"));
  if (result.total_refused() > 0) {
    return {CodeOf(result.first_refusals.front().cause), DescribeRefusals(builder.batch(), result)};
  }
  response.set_stored(result.stored);
  response.set_duplicates(result.duplicates);
  return absl::OkStatus();
}

}  // namespace gapless::child
