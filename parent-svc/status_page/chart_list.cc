#include "parent-svc/status_page/chart_list.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "common/admin/fields.h"
#include "common/base/status.h"
#include "common/promql/engine.h"
#include "common/query/gaps.h"
#include "parent-svc/status_page/chart_walk.h"
#include "parent-svc/status_page/gap_digest.h"

namespace gapless::status_page {
namespace {

struct ListedChart {
  Labels labels;
  size_t series = 0;
  IntervalMap<GapReason> gaps;
};

// Pending spans come and go, and would shuffle the list.
int RankOf(const IntervalMap<GapReason>& gaps) {
  GapState worst = GapState::kPending;
  for (const auto& gap : gaps) worst = std::max(worst, StateOf(gap.value));
  return Raw(GapState::kLost) - Raw(worst);
}

bool HasAskedGap(const IntervalMap<GapReason>& gaps, const ChartQuery& query) {
  return !query.gap_reason || std::ranges::any_of(gaps, [&](const auto& gap) {
    return gap.value == *query.gap_reason && gap.range.Overlaps(query.gap_range);
  });
}

std::string SelectorOf(const Labels& chart) {
  std::string text = admin::ChartSelector(chart);
  const auto parsed = promql::Query::Parse(text, promql::Timing::At(Time()));
  if (parsed.ok() && !parsed->selectors().empty()) return text;
  // The name is a word of PromQL, such as inf or bool. So it needs no escapes.
  const std::string name(chart.Get(kNameLabel));
  const std::string_view rest = std::string_view(text).substr(name.size());
  return "{\"" + name + "\"" + (rest.empty() ? "}" : "," + std::string(rest.substr(1)));
}

}  // namespace

absl::StatusOr<page::v1::ChartList> FindCharts(store::Store& store, const ChartQuery& query) {
  page::v1::ChartList list;
  const size_t limit = query.page * query.page_size;
  // By its rank, its name, its job and its instance.
  std::map<std::tuple<int, std::string, std::string, std::string>, ListedChart> first;
  const auto visit = [&](const query::ChartOutline& chart) {
    if (!HasAskedGap(chart.gaps, query)) return true;
    list.set_matches(list.matches() + 1);
    const Labels& labels = chart.labels;
    const std::tuple key(RankOf(chart.gaps), labels.Get(kNameLabel), labels.Get(kJobLabel),
                         labels.Get(kInstanceLabel));
    if (first.size() == limit && key > first.rbegin()->first) return true;
    first.emplace(key, ListedChart{labels, chart.series, chart.gaps});
    if (first.size() > limit) first.erase(std::prev(first.end()));
    return true;
  };
  const query::ChartScope scope{
      .parts = {.child = query.child, .selectors = {&query.search.selector(), 1}},
      .chooses = [&](const store::ChildStore& child, const store::Part& part) {
        return query.search.MatchesPart(child.name(), part);
      }};
  GAPLESS_RETURN_IF_ERROR(
      WalkCharts(store, scope, [](const store::ChildStore& /*child*/) {}, visit));

  const size_t earlier_pages = first.empty() ? 0 : (first.size() - 1) / query.page_size;
  list.set_page(earlier_pages + 1);
  list.set_earlier(earlier_pages * query.page_size);
  if (query.gap_reason) list.set_gap_explanation(std::string(Explain(*query.gap_reason)));
  first.erase(first.begin(), std::next(first.begin(), list.earlier()));
  for (const auto& [key, chart] : first) {
    const auto& [rank, name, job, instance] = key;
    page::v1::ChartRow& row = *list.add_charts();
    row.set_name(name);
    row.set_job(job);
    row.set_instance(instance);
    row.set_selector(SelectorOf(chart.labels));
    row.set_series(chart.series);
    GapDigest digest;
    digest.AddChart(chart.gaps);
    *row.mutable_gaps() = digest.Totals();
  }
  return list;
}

}  // namespace gapless::status_page
