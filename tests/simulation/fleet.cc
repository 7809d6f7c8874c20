// The shape of the cluster: siblings, shards and routes, and how they change.

#include <algorithm>

#include "common/base/status.h"
#include "tests/simulation/simulation.h"

namespace gapless {

void Simulation::AddParents(const std::vector<std::string>& names) {
  for (int i = has_siblings_ ? dice_.OneOf({2, 2, 3}) : dice_.OneOf({1, 1, 1, 2}); i > 0; --i) {
    parents_.push_back(&AddMachine(absl::StrCat("parent", i), Tier::kParent));
    for (Machine* child : children_) AddRoute(*child, *parents_.back(), {child->name()});
  }
  for (Machine* lender : parents_) {
    for (Machine* asker : parents_) {
      if (!has_siblings_ || lender == asker) continue;
      model_.AddSibling(*lender, *asker);
      sibling_routes_.push_back({lender, asker, names, replication::Role::kReceiver});
      sibling_routes_.back().is_sibling = true;
    }
  }
  if (has_shards_) return Reshard();

  Machine* below = parents_.back();
  for (int i = dice_.OneOf({0, 0, 0, 1, 1, 2}); i > 0; --i) {
    Machine& above = AddMachine(absl::StrCat("above", i), Tier::kAbove);
    AddRoute(*below, above, names);
    if (std::exchange(below, &above) != parents_.back() || dice_.OneIn(2)) continue;
    rerouted_ = &above;
    model_.RecordOf(above).has_several_routes = true;
    const size_t first_spare = routes_.size();
    for (Machine* child : children_) AddRoute(*child, above, {child->name()});
    if (parents_.size() > 1) AddRoute(*parents_.front(), above, names);
    for (size_t spare = first_spare; spare < routes_.size(); ++spare) {
      routes_[spare].is_in_use = false;
    }
  }
}

// Each parent takes its new share when it next starts.
void Simulation::Reshard() {
  const auto count = static_cast<uint32_t>(parents_.size());
  const auto first = static_cast<uint32_t>(dice_.Between(0, 2));
  const auto copies = static_cast<uint32_t>(dice_.Between(1, 2));
  for (uint32_t i = 0; i < count; ++i) {
    Machine& parent = *parents_[i];
    parent.config.shard = {(first + i) % count, count, copies};
    Remark(parent, absl::StrCat("becomes shard ", parent.config.shard.ToString(), " of ", copies));
    parent.Crash();
    if (dice_.OneIn(2)) parent.Start();
  }
}

void Simulation::ChangeRoute() {
  const Machine* way = dice_.OneIn(2) ? nullptr : dice_.OneOf({parents_.front(), parents_.back()});
  Remark(*rerouted_, "turns to " + (way == nullptr ? "the children" : way->name()));
  for (Route& route : routes_) {
    if (route.receiver != rerouted_) continue;
    route.is_in_use =
        way == nullptr ? !route.sender->config.offers_all_children : route.sender == way;
    if (!route.is_in_use) Cut(route);
  }
}

void Simulation::CloseSite() {
  Machine& child = *dice_.Pick(children_);
  Remark(child, "is removed for good");
  closed_sites_.insert(child.name());
  child.Crash();
}

std::vector<Simulation::Route*> Simulation::RoutesInUse() {
  std::vector<Route*> all;
  for (std::vector<Route>* routes : {&routes_, &sibling_routes_}) {
    for (Route& route : *routes) {
      if (route.is_in_use) all.push_back(&route);
    }
  }
  return all;
}

}  // namespace gapless
