#include "common/store/subscribers.h"

#include <algorithm>

#include "common/store/format/records.h"

namespace gapless {

void ExpectSubscriberOfNewChildren(StoreState& store_state, const std::string& subscriber) {
  if (store_state.fleet_subscribers.size() < kMaxSubscribers &&
      store_state.fleet_subscribers.insert(subscriber).second) {
    StageIdentity(store_state);
  }
}

bool ForgetSubscribers(WriteTxn& transaction, absl::FunctionRef<bool(std::string_view)> is_chosen) {
  bool found = std::erase_if(transaction.store_state().fleet_subscribers, is_chosen) > 0;
  if (found) StageIdentity(transaction.store_state());
  const auto has_chosen_name = [&](const auto& subscriber) { return is_chosen(subscriber.first); };
  for (const auto& [name, child] : transaction.children()) {
    if (std::ranges::none_of(child->state().subscribers, has_chosen_name)) continue;
    std::erase_if(child->EditState().subscribers, has_chosen_name);
    found = true;
  }
  return found;
}

}  // namespace gapless
