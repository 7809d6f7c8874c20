#pragma once

#include "absl/status/status.h"
#include "common/model/retention.h"

namespace gapless::store {
class Store;
}

namespace gapless::seals {

// Removes the seals of the days that the store no longer keeps, and has no sample of.
absl::Status SweepSeals(store::Store& store, const Retention& retention);

}  // namespace gapless::seals
