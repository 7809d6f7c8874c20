#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "common/admin/list_page.h"
#include "common/admin/lists.h"

namespace gapless::admin {
namespace {

struct Listed {
  explicit Listed(const query::ChartOutline& chart) : position(PositionOf(chart)) {
    entry.set_child(chart.child);
    entry.set_name(std::string(chart.labels.Get(kNameLabel)));
    entry.set_job(std::string(chart.labels.Get(kJobLabel)));
    entry.set_instance(std::string(chart.labels.Get(kInstanceLabel)));
    entry.set_type(static_cast<v1::MetricType>(chart.metadata.type));
    entry.set_help(chart.metadata.help.str());
    entry.set_series(chart.series);
    entry.set_samples(chart.samples);
    entry.set_bytes(chart.bytes);
    PutHeldRange(chart.held, entry);
    entry.set_pending_seconds(std::chrono::duration<double>(chart.pending).count());
    for (const auto& part : chart.parts) parts.push_back(part.id);
  }

  v1::Chart entry;
  std::vector<PartId> parts;
  query::ScanPosition position;
};

uint64_t SizeBy(v1::ChartOrder order, const query::ChartOutline& chart) {
  if (order == v1::CHART_ORDER_SAMPLES) return chart.samples;
  return order == v1::CHART_ORDER_BYTES ? chart.bytes : chart.series;
}

absl::Status Scan(store::Store& store, const query::Query& query, const query::ScanPosition& from,
                  absl::FunctionRef<bool(const query::ChartOutline&)> visit) {
  const auto visit_child = [&](const store::ChildStore& child) {
    return query.MatchesChild(child.name()) ? store::PartCursor::Step::kNext
                                            : store::PartCursor::Step::kSkipChild;
  };
  return query::ScanCharts(store, ChartsOf(query, from), visit_child, visit);
}

// Both give a page's charts, and one more if there is any.

absl::StatusOr<std::vector<Listed>> FindNext(store::Store& store, const query::Query& query,
                                             const query::ScanPosition& from, Page page) {
  std::vector<Listed> charts;
  GAPLESS_RETURN_IF_ERROR(Scan(store, query, from, [&](const query::ChartOutline& chart) {
    const bool has_room = !page.is_full();
    page.Count(charts.emplace_back(chart).entry);
    return has_room;
  }));
  return charts;
}

// A position's time stands for how far the chart's size is below the greatest possible.
absl::StatusOr<std::vector<Listed>> FindLargest(store::Store& store, const query::Query& query,
                                                const query::ScanPosition& from, size_t count,
                                                v1::ChartOrder order) {
  using Rank = std::tuple<Time, std::string, PartId>;
  const Rank first(from.after, from.child, from.part);
  std::map<Rank, Listed> largest;
  GAPLESS_RETURN_IF_ERROR(Scan(store, query, {}, [&](const query::ChartOutline& chart) {
    const Time smallness = std::max(kAllTime.before - Millis(SizeBy(order, chart)), kAllTime.after);
    const Rank rank(smallness, chart.child, PositionOf(chart).part);
    if (rank < first || (largest.size() > count && rank > largest.rbegin()->first)) return true;
    largest.try_emplace(rank, chart).first->second.position.after = smallness;
    if (largest.size() > count + 1) largest.erase(std::prev(largest.end()));
    return true;
  }));
  std::vector<Listed> charts;
  charts.reserve(largest.size());
  for (auto& [rank, chart] : largest) charts.push_back(std::move(chart));
  return charts;
}

// A chart is as far as its least advanced part.
void PutStates(const replication::Node& node, std::span<Listed> charts) {
  const replication::ChildReceiver* receiver = nullptr;
  for (size_t i = 0; i < charts.size(); ++i) {
    v1::Chart& entry = charts[i].entry;
    if (i == 0 || entry.child() != charts[i - 1].entry.child()) {
      receiver = node.ReceiverOf(entry.child());
    }
    if (receiver == nullptr) continue;
    std::optional<replication::SyncPhase> least;
    for (const PartId part : charts[i].parts) {
      if (const auto state = receiver->PhaseOf(part)) {
        least = std::min(*state, least.value_or(*state));
      }
    }
    if (least) entry.set_state(static_cast<v1::ChartState>(*least));
  }
}

}  // namespace

absl::Status ListCharts(store::Store& store, runtime::Replicator& replicator,
                        const v1::ListChartsRequest& request, v1::ListChartsResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const query::Query query, GetQuery(request));
  GAPLESS_ASSIGN_OR_RETURN(const query::ScanPosition from, FromPageToken(request.page_token()));
  if (!v1::ChartOrder_IsValid(request.order_by())) {
    return absl::InvalidArgumentError(absl::StrCat("order_by ", request.order_by(), " is unknown"));
  }
  GAPLESS_RETURN_IF_ERROR(CheckChild(store, query.child));
  Page page(request.page_size());
  GAPLESS_ASSIGN_OR_RETURN(std::vector<Listed> charts,
                           request.order_by() == v1::CHART_ORDER_UNSPECIFIED
                               ? FindNext(store, query, from, page)
                               : FindLargest(store, query, from, page.size(), request.order_by()));
  const auto put_states = [&](const replication::Node& node) {
    PutStates(node, charts);
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(replicator.Post(put_states).get());
  for (Listed& chart : charts) {
    if (page.is_full()) {
      response.set_next_page_token(ToPageToken(chart.position));
      break;
    }
    page.Count(*response.add_charts() = std::move(chart.entry));
  }
  return absl::OkStatus();
}

}  // namespace gapless::admin
