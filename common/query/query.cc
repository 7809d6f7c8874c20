#include "common/query/query.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::query {

absl::Status CompileCharged(Charge& charge,
                            const std::function<absl::Status(size_t regex_bytes)>& compile) {
  constexpr size_t kUsualRegexBytes = size_t{512} * 1024;
  GAPLESS_RETURN_IF_ERROR(charge.RaiseTo(kUsualRegexBytes));
  if (compile(kUsualRegexBytes).ok()) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(charge.RaiseTo(kMaxRegexMemoryBytes));
  return compile(kMaxRegexMemoryBytes);
}

absl::Status Query::SetSelectors(std::span<const std::string> texts, Charge& charge) {
  return CompileCharged(charge, [&](size_t bytes) { return SetSelectors(texts, bytes); });
}

absl::Status Query::SetSelectors(std::span<const std::string> texts, size_t regex_bytes) {
  if (texts.size() > kMaxSelectors) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxSelectors, " selectors"));
  }
  selectors.clear();
  for (const std::string& text : texts) {
    GAPLESS_ASSIGN_OR_RETURN(Selector selector, Selector::Parse(text, regex_bytes / texts.size()));
    selectors.push_back(std::move(selector));
  }
  return absl::OkStatus();
}

bool Query::MatchesChild(std::string_view name) const {
  if (!child.empty() && child != name) return false;
  return selectors.empty() || std::ranges::any_of(selectors, [&](const Selector& selector) {
           return selector.MatchesChild(name);
         });
}

store::PartScope Query::PartsWithSamples() const {
  store::PartScope scope = Parts();
  scope.filter = [within = range](const store::Summary& parts) {
    return parts.held.Overlaps(within);
  };
  return scope;
}

DimensionMask Query::Choose(std::string_view child_name, const store::Part& part) const {
  if (chart_filter && !chart_filter(part.chart().labels)) return 0;
  if (selectors.empty()) return part.all_dimensions();
  DimensionMask chosen = 0;
  for (const Selector& selector : selectors) {
    if (!selector.MatchesChart(part.chart().labels) || !selector.MatchesChild(child_name)) continue;
    for (size_t i = 0; i < part.dimensions().size(); ++i) {
      if (selector.MatchesDimension(part.dimensions()[i].labels)) chosen |= MaskOf(i);
    }
  }
  return chosen;
}

}  // namespace gapless::query
