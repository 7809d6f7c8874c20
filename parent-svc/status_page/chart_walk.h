#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "common/store/store.h"

namespace gapless {

// NotFound for a child that the store lacks or has forgotten.
absl::StatusOr<ChildStore*> FindShownChild(const WriteTxn& transaction, const std::string& child);

// Looks at the charts of children in short turns at the store's lock. Small children share a turn,
// since each may wait for a commit. So it holds the lock between calls: keep it only for the walk.
class ChartWalk {
 public:
  explicit ChartWalk(Store& store) : store_(store) {}

  // Calls `begin` once, and then `visit` for each chart.
  absl::Status Visit(const std::string& child, absl::FunctionRef<void(const ChildStore&)> begin,
                     absl::FunctionRef<void(const ChildStore&, const Chart&)> visit);

 private:
  absl::StatusOr<ChildStore*> Find(const std::string& child);

  Store& store_;
  std::optional<WriteTxn> turn_;
  size_t turn_cost_ = 0;
};

}  // namespace gapless
