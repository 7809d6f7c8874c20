#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "common/store/store.h"

namespace gapless::maintenance {

// Indexes new parts once there are enough of them to slow a query, and has the parts that have died
// unloaded.
class CatalogKeeper {
 public:
  explicit CatalogKeeper(store::Store& store) : store_(store) {}

  absl::Status Tick(Instant now);

 private:
  // Each takes one short transaction, and returns whether there is more to do.
  absl::StatusOr<bool> Review();
  absl::StatusOr<bool> Index();
  absl::StatusOr<bool> Unload();

  store::Store& store_;
  Instant next_review_;
  bool is_reviewing_ = false;
  std::string reviewed_child_;
  PartId reviewed_part_{};
  Instant index_from_;
  bool may_index_ = false;
  std::string indexed_child_;
  uint64_t unloaded_ = 0;
  uint64_t unloaded_at_return_ = 0;
};

}  // namespace gapless::maintenance
