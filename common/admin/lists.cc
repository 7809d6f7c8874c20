#include "common/admin/lists.h"

#include <algorithm>

#include "common/admin/fields.h"
#include "common/admin/status.h"
#include "common/replication/upstream.h"

namespace gapless {
namespace {

constexpr size_t kUsualPageSize = 1000;
constexpr size_t kMaxPageSize = 10000;
constexpr size_t kChartsPerTurn = 512;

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

// Calls `visit(source, chart, position)` from `position` on, until it returns false. Before a
// child's first chart it is called with a null one. A chart's position is its first part's id
// plus 1. Returns where to go on, if the turn at the store's lock ends first.
template <typename Visit>
std::optional<ScanPosition> VisitForOneTurn(const ChildStores& children, const Query& query,
                                            const ScanPosition& from, Visit& visit) {
  size_t looked_at = 0;
  for (auto it = children.lower_bound(from.child); it != children.end(); ++it) {
    const auto& [name, child] = *it;
    if (++looked_at > kChartsPerTurn) return ScanPosition{name};
    if (!query.MatchesChild(name)) continue;
    const uint32_t first = name == from.child ? Raw(from.part) : 0;
    if (first == 0 && !visit(*child, nullptr, ScanPosition{name})) return std::nullopt;
    const Catalog::Parts& parts = child->catalog().parts();
    for (auto at = parts.lower_bound(PartId{std::max(first, 1U) - 1}); at != parts.end(); ++at) {
      const auto position = [&] { return ScanPosition{it->first, PartId{Raw(at->first) + 1}}; };
      if (++looked_at > kChartsPerTurn) return position();
      const Chart* chart = at->second->chart;
      const auto is_chosen = [&](const Part* part) { return query.Choose(it->first, *part) != 0; };
      if (chart->parts.front() != at->second || std::ranges::none_of(chart->parts, is_chosen)) {
        continue;
      }
      if (!visit(*child, chart, position())) return std::nullopt;
    }
  }
  return std::nullopt;
}

// A healthy store has no gaps to fill a page with, so one call may look at every chart. It lets go
// of the lock between turns, and live rows go on.
template <typename Visit>
absl::Status VisitCharts(Store& store, const Query& query, const ScanPosition& from, Visit visit) {
  for (std::optional<ScanPosition> next = from; next;) {
    GAPLESS_ASSIGN_OR_RETURN(const WriteTxn transaction, store.Begin());
    GAPLESS_RETURN_IF_ERROR(CheckChild(transaction, query.child));
    next = VisitForOneTurn(transaction.children(), query, *next, visit);
  }
  return absl::OkStatus();
}

void PutChart(const ChildStore& child, const Chart& chart, v1::Chart& entry) {
  entry.set_child(child.name());
  entry.set_name(std::string(chart.labels.Get(kNameLabel)));
  entry.set_job(std::string(chart.labels.Get(kJobLabel)));
  entry.set_instance(std::string(chart.labels.Get(kInstanceLabel)));
  entry.set_type(static_cast<v1::MetricType>(chart.metadata.type));
  entry.set_help(chart.metadata.help);
  TimeRange held;
  Millis pending{0};
  for (const Part* part : chart.parts) {
    entry.set_series(entry.series() + part->dimensions.size());
    held = held.Hull(HeldRange(*part));
    pending = std::max(pending, part->ledger().PendingLength());
  }
  PutHeldRange(held, entry);
  entry.set_pending_seconds(std::chrono::duration<double>(pending).count());
}

// `parts` has those of each chart in `response`. A chart is as far as its least advanced part.
void PutStates(const Node& node, std::span<const std::vector<PartId>> parts,
               v1::ListChartsResponse& response) {
  const ChildReceiver* receiver = nullptr;
  for (int i = 0; i < response.charts_size(); ++i) {
    v1::Chart& entry = *response.mutable_charts(i);
    if (i == 0 || entry.child() != response.charts(i - 1).child()) {
      receiver = node.ReceiverOf(entry.child());
    }
    if (receiver == nullptr) continue;
    std::optional<SyncPhase> least;
    for (const PartId part : parts[i]) {
      if (const auto state = receiver->PhaseOf(part))
        least = std::min(*state, least.value_or(*state));
    }
    if (least) entry.set_state(static_cast<v1::ChartState>(*least));
  }
}

}  // namespace

IntervalMap<GapReason> GapsOf(const ChildStore& child, const Chart* chart, TimeRange range) {
  IntervalMap<GapReason> gaps;
  const auto add = [&](TimeRange span, GapReason reason) {
    if (reason == GapReason::kExpired) return;  // It is what the operator asked for.
    gaps.Update(span, [&](std::optional<GapReason> old) {
      return std::optional(old && StateOf(*old) > StateOf(reason) ? *old : reason);
    });
  };
  if (chart == nullptr) {
    for (const auto& [span, dropped] : child.state().dropped.Within(range))
      add(span, dropped.reason);
    add(child.progress().withheld.Intersect(range), GapReason::kSeriesLimit);
    return gaps;
  }
  for (const Part* part : chart->parts) {
    for (const auto& [span, reason] : part->ledger().Gaps(range)) add(span, reason);
  }
  return gaps;
}

absl::Status ListChildren(Store& store, const NodeStatus& status,
                          const v1::ListChildrenRequest& request,
                          v1::ListChildrenResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const ScanPosition from, FromPageToken(request.page_token()));
  Page page(request.page_size());
  // Each child takes a turn of its own at the lock.
  for (std::string next = from.child;;) {
    GAPLESS_ASSIGN_OR_RETURN(const WriteTxn transaction, store.Begin());
    const auto it = transaction.children().lower_bound(next);
    if (it == transaction.children().end()) break;
    const auto& [name, child_store] = *it;
    next = name + '\0';
    if (UpstreamOf(*child_store).forgotten) continue;
    if (page.is_full()) {
      response.set_next_page_token(ToPageToken({name}));
      break;
    }
    v1::Child& child = *response.add_children();
    child.set_name(name);
    for (const Label label : child_store->state().labels) {
      (*child.mutable_labels())[std::string(label.name)] = label.value;
    }
    child.set_charts(child_store->catalog().chart_count());
    child.set_series(child_store->catalog().series_count());
    TimeRange held;
    for (const auto& [id, part] : child_store->catalog().parts())
      held = held.Hull(HeldRange(*part));
    PutHeldRange(held, child);
    const auto copy = std::ranges::lower_bound(status.children, name, {}, &ChannelStatus::child);
    if (copy != status.children.end() && copy->child == name) {
      PutReplicationStatus(*copy, status.taken, *child.mutable_replication());
    }
    page.Count(child);
  }
  return absl::OkStatus();
}

absl::Status ListCharts(Store& store, Replicator& replicator, const v1::ListChartsRequest& request,
                        v1::ListChartsResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const Query query, GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(const ScanPosition from, FromPageToken(request.page_token()));
  Page page(request.page_size());
  std::vector<std::vector<PartId>> parts;
  const auto visit = [&](const ChildStore& child, const Chart* chart,
                         const ScanPosition& position) {
    if (chart == nullptr) return true;
    if (page.is_full()) {
      response.set_next_page_token(ToPageToken(position));
      return false;
    }
    v1::Chart& entry = *response.add_charts();
    PutChart(child, *chart, entry);
    page.Count(entry);
    std::ranges::transform(chart->parts, std::back_inserter(parts.emplace_back()), &Part::id);
    return true;
  };
  GAPLESS_RETURN_IF_ERROR(VisitCharts(store, query, from, visit));
  const auto put_states = [&](const Node& node) {
    PutStates(node, parts, response);
    return absl::OkStatus();
  };
  return replicator.Post(put_states).get();
}

absl::Status ListGaps(Store& store, const v1::ListGapsRequest& request,
                      v1::ListGapsResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const Query query, GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(const ScanPosition from, FromPageToken(request.page_token()));
  Page page(request.page_size());
  const auto visit = [&](const ChildStore& child, const Chart* chart, ScanPosition position) {
    TimeRange range = query.range;
    if (position.child == from.child && position.part == from.part) {
      range.after = std::max(range.after, from.after);
    }
    for (const auto& [span, reason] : GapsOf(child, chart, range)) {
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

}  // namespace gapless
