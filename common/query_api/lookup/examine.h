#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "common/query_api/lookup/lookup.h"
#include "common/store/catalog/part_set.h"

namespace gapless::query_api {

struct ChildParts {
  std::string child;
  store::PartSet parts;
};

// Gives `sink` those series of the parts that the lookup chooses. It reads a part that is not in
// memory without the store's lock, and does not load it.
absl::Status Examine(const Lookup& lookup, std::span<const ChildParts> children, SeriesSink& sink);

}  // namespace gapless::query_api
