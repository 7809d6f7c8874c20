#include "parent-svc/status_page/chart_walk.h"

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/upstream.h"
#include "common/store/part_cursor.h"

namespace gapless::status_page {

absl::StatusOr<const store::ChildStore*> FindShownChild(const store::ReadView& view,
                                                        const std::string& child) {
  const store::ChildStore* child_store = view.Find(child);
  if (child_store != nullptr && !replication::UpstreamOf(*child_store).forgotten)
    return child_store;
  return absl::NotFoundError("no child is named " + Quoted(child));
}

absl::Status WalkCharts(
    store::Store& store, const std::string& child,
    absl::FunctionRef<void(const store::ChildStore&, const store::Chart*)> visit) {
  const auto visit_part = [&](const store::ChildStore& child_store, const store::Part* part) {
    if (part == nullptr) {
      visit(child_store, nullptr);
    } else if (part->is_first_of_chart()) {
      visit(child_store, &part->chart());
    }
    return store::PartCursor::Step::kNext;
  };
  for (store::PartCursor cursor(child); !cursor.is_at_end();) {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
    GAPLESS_RETURN_IF_ERROR(FindShownChild(view, child).status());
    cursor.Turn(view, visit_part);
  }
  return absl::OkStatus();
}

}  // namespace gapless::status_page
