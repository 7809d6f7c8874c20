#include "common/admin/lists.h"

#include <algorithm>

#include "common/admin/fields.h"
#include "common/admin/list_page.h"
#include "common/admin/status.h"
#include "common/query/gaps.h"
#include "common/replication/upstream.h"
#include "common/store/part_cursor.h"

namespace gapless::admin {
namespace {

void PutChild(const store::ChildStore& child, const replication::NodeStatus& status,
              v1::Child& entry) {
  entry.set_name(child.name());
  for (const Label label : child.state().labels) {
    (*entry.mutable_labels())[std::string(label.name)] = label.value;
  }
  entry.set_charts(child.catalog().chart_count());
  entry.set_series(child.catalog().series_count());
  PutHeldRange(child.catalog().Summarize().held, entry);
  if (const replication::ChannelStatus* copy = status.FindChild(child.name())) {
    PutReplicationStatus(*copy, status.taken, *entry.mutable_replication());
  }
}

}  // namespace

absl::Status ListChildren(store::Store& store, const replication::NodeStatus& status,
                          const v1::ListChildrenRequest& request,
                          v1::ListChildrenResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const query::ScanPosition from, FromPageToken(request.page_token()));
  Page page(request.page_size());
  const auto visit = [&](const store::ChildStore& child, const store::Part* /*part*/) {
    if (replication::UpstreamOf(child).forgotten) return store::PartCursor::Step::kSkipChild;
    if (page.is_full()) {
      response.set_next_page_token(ToPageToken({child.name()}));
      return store::PartCursor::Step::kStop;
    }
    PutChild(child, status, *response.add_children());
    page.Count(*response.children().rbegin());
    return store::PartCursor::Step::kNext;
  };
  return store::PartCursor({.filter = store::NoPart}, {from.child}).Walk(store, visit);
}

absl::Status ListGaps(store::Store& store, const v1::ListGapsRequest& request,
                      v1::ListGapsResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const query::Query query, GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(const query::ScanPosition from, FromPageToken(request.page_token()));
  Page page(request.page_size());
  // `chart` is null for the gaps that name none.
  const auto list = [&](const query::Gaps& gaps, const Labels* chart,
                        query::ScanPosition position) {
    TimeRange range = query.range;
    if (position.child == from.child && position.part == from.part) {
      range.after = std::max(range.after, from.after);
    }
    for (const auto& [span, reason] : gaps.Within(range)) {
      const auto state = static_cast<v1::GapState>(StateOf(reason));
      if (request.state() != v1::GAP_STATE_UNSPECIFIED && request.state() != state) continue;
      if (page.is_full()) {
        position.after = span.after;
        response.set_next_page_token(ToPageToken(position));
        return false;
      }
      v1::Gap& gap = *response.add_gaps();
      gap.set_child(position.child);
      if (chart != nullptr) gap.set_chart(ChartSelector(*chart));
      PutTime(span.after, *gap.mutable_after());
      PutTime(span.before, *gap.mutable_before());
      gap.set_state(state);
      gap.set_reason(static_cast<v1::GapReason>(reason));
      gap.set_explanation(std::string(Explain(reason)));
      page.Count(gap);
    }
    return true;
  };
  const auto visit_child = [&](const store::ChildStore& child) {
    using enum store::PartCursor::Step;
    if (!query.MatchesChild(child.name())) return kSkipChild;
    return list(query::NamelessGapsOf(child, query.range), nullptr, {child.name()}) ? kNext : kStop;
  };
  const auto visit_chart = [&](const query::ChartOutline& chart) {
    return list(chart.gaps, &chart.labels, PositionOf(chart));
  };
  query::ChartScope scope = ChartsOf(query, from);
  // A chosen series may be waited for in the ledger of another part of its chart.
  if (query.selectors.empty()) scope = {{query.child, &store::Summary::has_gaps}, {}, scope.from};
  GAPLESS_RETURN_IF_ERROR(CheckChild(store, query.child));
  return query::ScanCharts(store, scope, visit_child, visit_chart);
}

}  // namespace gapless::admin
