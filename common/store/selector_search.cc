#include "common/store/selector_search.h"

#include <algorithm>
#include <array>
#include <string>

#include "common/base/status.h"
#include "common/model/listed_values.h"

namespace gapless::store {
namespace {

// Among more, the index is worth asking which have the other labels.
constexpr size_t kMaxPartsOfChart = 16;

}  // namespace

SelectorSearch::SelectorSearch(std::span<const Selector> selectors) {
  for (const Selector& selector : selectors) {
    Clues& clues = clues_.emplace_back(Clues{&selector, selector.Needs()});
    std::vector<Label> chart;
    for (const Selector::Need& need : clues.needs) {
      const std::optional<std::vector<std::string>> values =
          need.accepts ? ListedValues(selector.matchers(), need.name) : std::vector{need.value};
      // Children mostly have the same metrics and jobs, so other labels rule them out sooner.
      const bool is_common = need.name == kNameLabel || need.name == kJobLabel;
      auto& probes = clues.probes;
      if (values) probes.emplace(is_common ? probes.end() : probes.begin(), need.name, *values);
      if (!need.accepts && NamesChart(need.name)) chart.push_back({need.name, need.value});
    }
    // It fails if a name is there twice.
    const absl::StatusOr<Labels> labels = Labels::From(chart);
    if (labels.ok() && chart.size() == std::array{kNameLabel, kJobLabel, kInstanceLabel}.size()) {
      clues.chart = *labels;
    }
  }
}

absl::StatusOr<std::optional<PartSet>> SelectorSearch::InCatalog(const ChildStore& child,
                                                                 size_t& cost) const {
  std::optional<PartSet> parts(std::in_place);
  for (const Clues& clues : clues_) {
    if (!clues.selector->MatchesChild(child.name())) continue;
    if (clues.probes.empty()) return std::nullopt;
    GAPLESS_ASSIGN_OR_RETURN(const LabelSketch* sketch, child.catalog().Sketch(cost));
    if (!std::ranges::all_of(clues.probes, std::bind_front(&LabelSketch::MayHave, sketch)))
      continue;
    if (!clues.chart) return std::nullopt;
    GAPLESS_ASSIGN_OR_RETURN(const Chart* chart, child.catalog().FindChart(*clues.chart));
    if (chart == nullptr) continue;
    if (chart->part_count() > kMaxPartsOfChart) return std::nullopt;
    for (const PartId id : chart->PartIds()) parts->Add(id);
  }
  return parts;
}

absl::StatusOr<std::optional<PartSet>> SelectorSearch::InIndex(Snapshot& snapshot, ChildId child,
                                                               std::string_view child_name) const {
  PartSet all;
  for (const Clues& clues : clues_) {
    if (!clues.selector->MatchesChild(child_name)) continue;
    GAPLESS_ASSIGN_OR_RETURN(const auto parts, snapshot.LookUp(child, clues.needs));
    if (!parts) return std::nullopt;
    all.Add(*parts);
  }
  return all;
}

}  // namespace gapless::store
