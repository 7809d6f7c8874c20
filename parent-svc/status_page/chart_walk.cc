#include "parent-svc/status_page/chart_walk.h"

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/replication/upstream.h"

namespace gapless {
namespace {

// In parts and spans of their ledgers.
constexpr size_t kWalkCostPerTurn = 4096;

size_t CostOfVisit(const Chart& chart) {
  size_t cost = 0;
  for (const Part* part : chart.parts) {
    cost += 1 + part->ledger().wanted().size() + part->ledger().absent().size();
  }
  return cost;
}

}  // namespace

absl::StatusOr<ChildStore*> FindShownChild(const WriteTxn& transaction, const std::string& child) {
  ChildStore* child_store = transaction.Find(child);
  if (child_store != nullptr && !UpstreamOf(*child_store).forgotten) return child_store;
  return absl::NotFoundError("no child is named " + Quoted(child));
}

absl::StatusOr<ChildStore*> ChartWalk::Find(const std::string& child) {
  if (!turn_ || turn_cost_ >= kWalkCostPerTurn) {
    turn_.reset();
    GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store_.Begin());
    turn_.emplace(std::move(transaction));
    turn_cost_ = 0;
  }
  ++turn_cost_;
  return FindShownChild(*turn_, child);
}

absl::Status ChartWalk::Visit(const std::string& child,
                              absl::FunctionRef<void(const ChildStore&)> begin,
                              absl::FunctionRef<void(const ChildStore&, const Chart&)> visit) {
  GAPLESS_ASSIGN_OR_RETURN(const ChildStore* child_store, Find(child));
  begin(*child_store);
  for (auto it = child_store->catalog().parts().begin();
       it != child_store->catalog().parts().end();) {
    const auto [id, part] = *it++;
    if (part->chart->parts.front() != part) continue;
    visit(*child_store, *part->chart);
    turn_cost_ += CostOfVisit(*part->chart);
    if (turn_cost_ < kWalkCostPerTurn) continue;
    GAPLESS_ASSIGN_OR_RETURN(child_store, Find(child));
    it = child_store->catalog().parts().upper_bound(id);
  }
  return absl::OkStatus();
}

}  // namespace gapless
