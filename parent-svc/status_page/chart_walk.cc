#include "parent-svc/status_page/chart_walk.h"

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/upstream.h"

namespace gapless::status_page {

absl::StatusOr<const store::ChildStore*> FindShownChild(const store::ReadView& view,
                                                        const std::string& child) {
  const store::ChildStore* child_store = view.Find(child);
  if (child_store != nullptr && !replication::UpstreamOf(*child_store).forgotten)
    return child_store;
  return absl::NotFoundError("no child is named " + Quoted(child));
}

absl::Status WalkCharts(store::Store& store, const query::ChartScope& scope,
                        absl::FunctionRef<void(const store::ChildStore&)> visit_child,
                        absl::FunctionRef<bool(const query::ChartOutline&)> visit_chart) {
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
    GAPLESS_ASSIGN_OR_RETURN(const store::ChildStore* child,
                             FindShownChild(view, scope.parts.child));
    visit_child(*child);
  }
  return query::ScanCharts(
      store, scope,
      [](const store::ChildStore& /*child*/) { return store::PartCursor::Step::kNext; },
      visit_chart);
}

}  // namespace gapless::status_page
