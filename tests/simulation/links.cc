// Priorities, metering, schedules, budgets and bundles.

#include "common/base/status.h"
#include "tests/simulation/simulation.h"

namespace gapless {

void Simulation::RollLinkPolicy(Machine& child) {
  if (!has_link_policies_) return;
  child.priority.clear();
  for (const char* selector : {"m1", "m2", R"({n="1"})"}) {
    if (dice_.OneIn(3)) child.priority.push_back(Selector::Parse(selector).value());
  }
  child.config.link = {.metered = dice_.OneIn(3),
                       .send_interval = dice_.OneOf<Millis>(
                           {Millis(0), Millis(0), Millis(300), std::chrono::hours(9)}),
                       .budget = {dice_.OneOf<uint64_t>({0, 0, 500'000}), std::chrono::minutes(2)}};
}

Simulation::Route& Simulation::SomeRouteOfAChild() {
  while (true) {
    Route& route = dice_.Pick(routes_);
    if (!route.sender->config.offers_all_children) return route;
  }
}

void Simulation::SwitchMetering() {
  using enum store::Metering;
  Machine& child = *dice_.Pick(children_);
  const store::Metering metering = dice_.OneOf({kOff, kOn, kFree});
  Remark(child, absl::StrCat("sets its metering to ", Raw(metering)));
  child.SetMetering(metering).IgnoreError();
}

void Simulation::MakeBundle() {
  Route& route = SomeRouteOfAChild();
  Remark(*route.sender,
         absl::StrCat("makes bundle ", route.bundles.size(), " for ", route.receiver->name()));
  const auto bundle = route.sender->MakeBundle(route.receiver->name());
  if (bundle.ok()) route.bundles.push_back(*bundle);
}

void Simulation::CarryBundle() {
  Route& route = SomeRouteOfAChild();
  if (route.bundles.empty()) return;
  const std::string& whole = dice_.OneIn(2) ? route.bundles.back() : dice_.Pick(route.bundles);
  std::string bundle = whole;
  const auto place = static_cast<size_t>(dice_.Between(0, static_cast<int>(bundle.size()) - 1));
  if (dice_.OneIn(8)) bundle.resize(place);
  if (dice_.OneIn(8) && place < bundle.size()) bundle[place] ^= 1;
  Remark(*route.receiver, absl::StrCat("takes bundle ", &whole - route.bundles.data(), " of ",
                                       route.sender->name(), bundle == whole ? "" : ", spoilt"));
  const auto receipt = route.receiver->TakeBundle(bundle);
  Remark(*route.receiver, "says " + receipt.status().ToString());
  GAPLESS_CHECK(bundle == whole ? !absl::IsInvalidArgument(receipt.status()) : !receipt.ok());
  if (receipt.ok()) route.receipts.push_back(*receipt);
}

void Simulation::CarryReceipt() {
  Route& route = SomeRouteOfAChild();
  if (route.receipts.empty()) return;
  Remark(*route.sender, "takes a receipt from " + route.receiver->name());
  route.sender->TakeReceipt(dice_.Pick(route.receipts)).IgnoreError();
}

}  // namespace gapless
