#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "common/store/store.h"

// The parents for which a store keeps data.
namespace gapless {

// For each child.
inline constexpr size_t kMaxSubscribers = 64;

// From now on, the data of each new child is kept for this reader too, while it is away.
void ExpectSubscriberOfNewChildren(StoreState& store_state, const std::string& subscriber);

// Keeps nothing for these any more. Returns whether there were any.
bool ForgetSubscribers(WriteTxn& transaction, absl::FunctionRef<bool(std::string_view)> is_chosen);

}  // namespace gapless
