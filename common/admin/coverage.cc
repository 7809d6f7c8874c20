#include "common/admin/coverage.h"

#include <google/protobuf/util/time_util.h>

#include <optional>
#include <utility>

#include "common/admin/list_page.h"
#include "common/base/clock.h"

namespace gapless::admin {
namespace {

absl::StatusOr<std::optional<Millis>> GetMaxInterval(const v1::CoverageRequest& request) {
  using google::protobuf::util::TimeUtil;
  if (!request.has_max_interval()) return std::nullopt;
  const google::protobuf::Duration& given = request.max_interval();
  const bool is_valid = given.seconds() >= 0 && given.seconds() <= TimeUtil::kDurationMaxSeconds &&
                        given.nanos() >= 0 && given.nanos() < std::nano::den;
  const Millis interval(is_valid ? TimeUtil::DurationToMilliseconds(given) : 0);
  if (interval > Millis(0)) return interval;
  return absl::InvalidArgumentError("max_interval must be a duration of at least 1 ms");
}

}  // namespace

void PutCoverage(const coverage::ChartCoverage& chart, v1::ChartCoverage& entry) {
  entry.set_child(chart.position.child);
  if (!chart.chart.empty()) entry.set_chart(ChartSelector(chart.chart));
  PutTime(chart.range.after, *entry.mutable_after());
  PutTime(chart.range.before, *entry.mutable_before());
  entry.set_samples(chart.samples);
  for (const auto& [range, cause] : chart.spans) {
    v1::CoverageSpan& span = *entry.add_spans();
    PutTime(range.after, *span.mutable_after());
    PutTime(range.before, *span.mutable_before());
    span.set_state(static_cast<v1::CoverageState>(cause.state));
    span.set_reason(static_cast<v1::CoverageReason>(cause.reason));
    if (cause.gap) span.set_gap_reason(static_cast<v1::GapReason>(*cause.gap));
    span.set_explanation(std::string(coverage::Explain(cause)));
  }
}

absl::Status ListCoverage(store::Store& store, const replication::NodeStatus& status,
                          query::ReadMemory& memory, const v1::CoverageRequest& request,
                          v1::CoverageResponse& response,
                          const std::function<bool()>& is_cancelled) {
  coverage::Question question{.now = WallNow(), .is_cancelled = is_cancelled};
  GAPLESS_ASSIGN_OR_RETURN(question.query, GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(question.max_interval, GetMaxInterval(request));
  GAPLESS_ASSIGN_OR_RETURN(const query::ScanPosition from, FromPageToken(request.page_token()));
  GAPLESS_RETURN_IF_ERROR(CheckChild(store, request.child()));
  query::Charge working{query::ReadAccount(memory, is_cancelled)};
  GAPLESS_RETURN_IF_ERROR(working.RaiseTo(coverage::Survey::kWorkingBytes + kMaxPageBytes));

  coverage::Survey survey(store, status, std::move(question), from);
  for (Page page(request.page_size());;) {
    GAPLESS_ASSIGN_OR_RETURN(const auto chart, survey.Next());
    if (!chart) return absl::OkStatus();
    if (page.is_full()) {
      response.set_next_page_token(ToPageToken(chart->position));
      return absl::OkStatus();
    }
    PutCoverage(*chart, *response.add_charts());
    page.Count(*response.charts().rbegin());
  }
}

}  // namespace gapless::admin
