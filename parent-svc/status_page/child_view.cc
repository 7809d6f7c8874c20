#include "parent-svc/status_page/child_view.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "common/base/status.h"
#include "common/query/gaps.h"
#include "parent-svc/status_page/chart_walk.h"
#include "parent-svc/status_page/child_row.h"
#include "parent-svc/status_page/coverage.h"
#include "parent-svc/status_page/gap_digest.h"

namespace gapless::status_page {
namespace {

class TimelineBuilder {
 public:
  TimelineBuilder(TimeRange range, size_t columns)
      : range_(range),
        held_(range, columns),
        silent_(held_),
        unchecked_(held_),
        gaps_(Raw(GapState::kLost), held_) {}

  TimeRange extent() const { return extent_; }

  void Extend(TimeRange samples) { extent_ = extent_.Hull(samples); }

  // Call it before Add.
  void AddUnnamed(const IntervalMap<GapReason>& gaps) {
    unnamed_ = gaps;
    AddGaps(gaps);
  }

  void Add(TimeRange samples, const IntervalMap<GapReason>& gaps, const ChartSilences& silences) {
    AddGaps(gaps);
    for (const TimeRange between_gaps : gaps.Holes(samples.Intersect(range_))) {
      for (const auto& [span, finding] : silences.Within(between_gaps)) {
        if (finding == ChartSilences::Finding::kCollected) {
          held_.Add(span);
        } else if (finding == ChartSilences::Finding::kUnchecked) {
          unchecked_.Add(span);
        } else {
          // A gap that names no chart may be this chart's, and then samples were collected.
          for (const TimeRange silence : unnamed_.Holes(span)) silent_.Add(silence);
        }
      }
    }
  }

  void Put(page::v1::Timeline& out) {
    const auto put = [](const Coverage& coverage, google::protobuf::RepeatedField<float>* field) {
      for (const float depth : coverage.Depths()) field->Add(depth);
    };
    PutPageSpan(range_, *out.mutable_range());
    put(held_, out.mutable_held());
    put(silent_, out.mutable_silent());
    put(unchecked_, out.mutable_unchecked());
    put(Of(GapState::kPending), out.mutable_pending());
    put(Of(GapState::kSkipped), out.mutable_skipped());
    put(Of(GapState::kLost), out.mutable_lost());
  }

 private:
  Coverage& Of(GapState state) { return gaps_.at(Raw(state) - 1); }

  void AddGaps(const IntervalMap<GapReason>& gaps) {
    for (const auto& [span, reason] : gaps) {
      extent_ = extent_.Hull(span);
      Of(StateOf(reason)).Add(span);
    }
  }

  const TimeRange range_;
  TimeRange extent_;
  IntervalMap<GapReason> unnamed_;
  Coverage held_;
  Coverage silent_;
  Coverage unchecked_;
  std::vector<Coverage> gaps_;
};

}  // namespace

absl::StatusOr<page::v1::ChildDetail> DescribeChild(store::Store& store, SilenceSurvey& survey,
                                                    const replication::NodeStatus& status,
                                                    const std::string& child, TimeRange range,
                                                    size_t columns, Time now) {
  page::v1::ChildDetail detail;
  TimelineBuilder timeline(range, columns);
  GapDigest digest;
  Labels labels;
  const auto visit_child = [&](const store::ChildStore& child_store) {
    const query::Gaps gaps = query::NamelessGapsOf(child_store, kAllTime);
    labels = child_store.state().labels;
    detail.set_charts(child_store.catalog().chart_count());
    detail.set_series(child_store.catalog().series_count());
    timeline.Extend(child_store.catalog().Summarize().held);
    timeline.AddUnnamed(gaps);
    digest.AddUnnamed(gaps);
  };
  const auto is_shown = [&](const store::Summary& parts) {
    return parts.has_gaps || parts.held.Overlaps(range);
  };
  const auto walk = [&](const SilenceSurvey::Findings& silences) {
    detail.mutable_timeline()->set_is_checking(!silences.is_finished);
    return WalkCharts(store, {.parts = {child, is_shown}}, visit_child,
                      [&](const query::ChartOutline& chart) {
                        timeline.Add(chart.held, chart.gaps, silences.Of(chart));
                        digest.AddChart(chart.gaps);
                        return true;
                      });
  };
  GAPLESS_RETURN_IF_ERROR(survey.Advance(store, child, range, walk));

  const auto copy = std::ranges::find(status.children, child, &replication::ChannelStatus::child);
  PutChildRow(copy == status.children.end() ? replication::ChannelStatus{.child = child} : *copy,
              labels, status.taken, now, *detail.mutable_row());
  *detail.mutable_row()->mutable_gaps() = digest.Totals();
  digest.PutGroups(*detail.mutable_gaps());
  timeline.Put(*detail.mutable_timeline());
  if (!timeline.extent().empty()) PutPageSpan(timeline.extent(), *detail.mutable_extent());
  return detail;
}

}  // namespace gapless::status_page
