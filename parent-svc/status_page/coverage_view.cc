#include "parent-svc/status_page/coverage_view.h"

#include <map>
#include <set>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/coverage/survey.h"
#include "parent-svc/status_page/chart_walk.h"
#include "parent-svc/status_page/gap_digest.h"

namespace gapless::status_page {
namespace {

struct CauseTotal {
  SpanSet spans;
  uint32_t charts = 0;
};

}  // namespace

absl::StatusOr<page::v1::CoverageSummary> SumUpCoverage(store::Store& store,
                                                        const replication::NodeStatus& status,
                                                        const std::string& child, TimeRange range,
                                                        Time now, Millis effort) {
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
    GAPLESS_RETURN_IF_ERROR(FindShownChild(view, child).status());
  }
  const Instant deadline = MonotonicNow() + effort;
  coverage::Survey survey(
      store, status, {.query = {.child = child, .range = range}, .now = now, .is_cancelled = [&] {
                        return MonotonicNow() >= deadline;
                      }});
  page::v1::CoverageSummary summary;
  std::map<coverage::Cause, CauseTotal> totals;
  while (true) {
    const auto next = survey.Next();
    summary.set_is_partial(absl::IsCancelled(next.status()));
    if (summary.is_partial()) break;
    GAPLESS_ASSIGN_OR_RETURN(const auto chart, next);
    if (!chart) break;
    const bool is_named = !chart->chart.empty();
    if (is_named) summary.set_charts(summary.charts() + 1);
    summary.set_samples(summary.samples() + chart->samples);
    std::set<coverage::Cause> counted;
    for (const auto& [span, cause] : chart->spans) {
      totals[cause].spans.Add(span);
      if (is_named && counted.insert(cause).second) ++totals[cause].charts;
    }
  }
  for (auto& [cause, total] : totals) {
    page::v1::CoverageGroup& group = *summary.add_groups();
    group.set_state(static_cast<v1::CoverageState>(cause.state));
    group.set_explanation(std::string(coverage::Explain(cause)));
    group.set_charts(total.charts);
    group.set_seconds(total.spans.Seconds());
    for (const TimeRange span : total.spans.Spans()) PutPageSpan(span, *group.add_spans());
  }
  return summary;
}

}  // namespace gapless::status_page
