#include "common/admin/lists.h"

#include <algorithm>

#include "common/admin/fields.h"
#include "common/admin/status.h"
#include "common/query/gaps.h"
#include "common/replication/upstream.h"
#include "common/store/part_cursor.h"

namespace gapless::admin {
namespace {

constexpr size_t kUsualPageSize = 1000;
constexpr size_t kMaxPageSize = 10000;

// Counts the entries of one page.
class Page {
 public:
  explicit Page(size_t asked) : size_(PageSize(asked, kUsualPageSize, kMaxPageSize)) {}

  bool is_full() const { return entries_ >= size_ || bytes_ >= kMaxPageBytes; }
  void Count(const google::protobuf::MessageLite& entry) {
    ++entries_;
    bytes_ += entry.ByteSizeLong();
  }

 private:
  const size_t size_;
  size_t entries_ = 0;
  size_t bytes_ = 0;
};

template <typename Entry>
void PutHeldRange(TimeRange range, Entry& entry) {
  if (range.empty()) return;
  PutTime(range.first(), *entry.mutable_first_time());
  PutTime(range.before, *entry.mutable_last_time());
}

// Calls `visit(child, chart, position)` from `from` on, until it returns false. Before a child's
// first chart it is called with a null one. So in a position, 0 is the child's start, and a chart
// is its first part's id plus 1.
template <typename Visit>
absl::Status VisitCharts(store::Store& store, const query::Query& query,
                         const query::ScanPosition& from, Visit visit) {
  using enum store::PartCursor::Step;
  const auto visit_part = [&](const store::ChildStore& child, const store::Part* part) {
    if (part == nullptr) {
      if (!query.MatchesChild(child.name())) return kSkipChild;
      return visit(child, nullptr, query::ScanPosition{child.name()}) ? kNext : kStop;
    }
    const auto is_chosen = [&](const store::Part* each) {
      return query.Choose(child.name(), *each) != 0;
    };
    if (!part->is_first_of_chart() || std::ranges::none_of(part->chart().parts, is_chosen)) {
      return kNext;
    }
    const query::ScanPosition position{child.name(), PartId{Raw(part->id()) + 1}};
    return visit(child, &part->chart(), position) ? kNext : kStop;
  };
  store::PartCursor::Position start{from.child};
  if (from.part != PartId{}) start.part = PartId{Raw(from.part) - 1};
  store::PartCursor cursor(query.child, std::move(start));
  for (bool goes_on = true; goes_on;) {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
    GAPLESS_RETURN_IF_ERROR(CheckChild(view, query.child));
    goes_on = cursor.Turn(view, visit_part);
  }
  return absl::OkStatus();
}

void PutChild(const store::ChildStore& child, const replication::NodeStatus& status,
              v1::Child& entry) {
  entry.set_name(child.name());
  for (const Label label : child.state().labels) {
    (*entry.mutable_labels())[std::string(label.name)] = label.value;
  }
  entry.set_charts(child.catalog().chart_count());
  entry.set_series(child.catalog().series_count());
  const auto copy = std::ranges::lower_bound(status.children, child.name(), {},
                                             &replication::ChannelStatus::child);
  if (copy != status.children.end() && copy->child == child.name()) {
    PutReplicationStatus(*copy, status.taken, *entry.mutable_replication());
  }
}

void PutChart(const store::ChildStore& child, const store::Chart& chart, v1::Chart& entry) {
  entry.set_child(child.name());
  entry.set_name(std::string(chart.labels.Get(kNameLabel)));
  entry.set_job(std::string(chart.labels.Get(kJobLabel)));
  entry.set_instance(std::string(chart.labels.Get(kInstanceLabel)));
  entry.set_type(static_cast<v1::MetricType>(chart.metadata.type));
  entry.set_help(chart.metadata.help);
  TimeRange held;
  Millis pending{0};
  for (const store::Part* part : chart.parts) {
    entry.set_series(entry.series() + part->dimensions().size());
    held = held.Hull(part->held());
    pending = std::max(pending, part->ledger().PendingLength());
  }
  PutHeldRange(held, entry);
  entry.set_pending_seconds(std::chrono::duration<double>(pending).count());
}

// `parts` has those of each chart in `response`. A chart is as far as its least advanced part.
void PutStates(const replication::Node& node, std::span<const std::vector<PartId>> parts,
               v1::ListChartsResponse& response) {
  const replication::ChildReceiver* receiver = nullptr;
  for (int i = 0; i < response.charts_size(); ++i) {
    v1::Chart& entry = *response.mutable_charts(i);
    if (i == 0 || entry.child() != response.charts(i - 1).child()) {
      receiver = node.ReceiverOf(entry.child());
    }
    if (receiver == nullptr) continue;
    std::optional<replication::SyncPhase> least;
    for (const PartId part : parts[i]) {
      if (const auto state = receiver->PhaseOf(part))
        least = std::min(*state, least.value_or(*state));
    }
    if (least) entry.set_state(static_cast<v1::ChartState>(*least));
  }
}

}  // namespace

absl::Status ListChildren(store::Store& store, const replication::NodeStatus& status,
                          const v1::ListChildrenRequest& request,
                          v1::ListChildrenResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const query::ScanPosition from, FromPageToken(request.page_token()));
  Page page(request.page_size());
  TimeRange held;
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    if (part != nullptr) {
      held = held.Hull(part->held());
      PutHeldRange(held, *response.mutable_children()->rbegin());
      return store::PartCursor::Step::kNext;
    }
    if (replication::UpstreamOf(child).forgotten) return store::PartCursor::Step::kSkipChild;
    if (page.is_full()) {
      response.set_next_page_token(ToPageToken({child.name()}));
      return store::PartCursor::Step::kStop;
    }
    held = {};
    PutChild(child, status, *response.add_children());
    page.Count(*response.children().rbegin());
    return store::PartCursor::Step::kNext;
  };
  return store::PartCursor({}, {from.child}).Walk(store, visit);
}

absl::Status ListCharts(store::Store& store, runtime::Replicator& replicator,
                        const v1::ListChartsRequest& request, v1::ListChartsResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const query::Query query, GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(const query::ScanPosition from, FromPageToken(request.page_token()));
  Page page(request.page_size());
  std::vector<std::vector<PartId>> parts;
  const auto visit = [&](const store::ChildStore& child, const store::Chart* chart,
                         const query::ScanPosition& position) {
    if (chart == nullptr) return true;
    if (page.is_full()) {
      response.set_next_page_token(ToPageToken(position));
      return false;
    }
    v1::Chart& entry = *response.add_charts();
    PutChart(child, *chart, entry);
    page.Count(entry);
    std::ranges::transform(chart->parts, std::back_inserter(parts.emplace_back()),
                           &store::Part::id);
    return true;
  };
  GAPLESS_RETURN_IF_ERROR(VisitCharts(store, query, from, visit));
  const auto put_states = [&](const replication::Node& node) {
    PutStates(node, parts, response);
    return absl::OkStatus();
  };
  return replicator.Post(put_states).get();
}

absl::Status ListGaps(store::Store& store, const v1::ListGapsRequest& request,
                      v1::ListGapsResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const query::Query query, GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(const query::ScanPosition from, FromPageToken(request.page_token()));
  Page page(request.page_size());
  const auto visit = [&](const store::ChildStore& child, const store::Chart* chart,
                         query::ScanPosition position) {
    TimeRange range = query.range;
    if (position.child == from.child && position.part == from.part) {
      range.after = std::max(range.after, from.after);
    }
    for (const auto& [span, reason] : query::GapsOf(child, chart, range)) {
      const auto state = static_cast<v1::GapState>(StateOf(reason));
      if (request.state() != v1::GAP_STATE_UNSPECIFIED && request.state() != state) continue;
      if (page.is_full()) {
        position.after = span.after;
        response.set_next_page_token(ToPageToken(position));
        return false;
      }
      v1::Gap& gap = *response.add_gaps();
      gap.set_child(child.name());
      if (chart != nullptr) gap.set_chart(ChartSelector(chart->labels));
      PutTime(span.after, *gap.mutable_after());
      PutTime(span.before, *gap.mutable_before());
      gap.set_state(state);
      gap.set_reason(static_cast<v1::GapReason>(reason));
      gap.set_explanation(std::string(Explain(reason)));
      page.Count(gap);
    }
    return true;
  };
  return VisitCharts(store, query, from, visit);
}

}  // namespace gapless::admin
