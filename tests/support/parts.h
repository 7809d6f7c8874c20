#pragma once

#include <vector>

#include "common/store/child_store.h"

namespace gapless {

// Loads them all, in order of id.
inline std::vector<store::Part*> PartsOf(const store::ChildStore& child) {
  std::vector<store::Part*> parts;
  for (const PartId id : child.catalog().Select(store::AnyPart)) {
    parts.push_back(child.catalog().Find(id).value());
  }
  return parts;
}

}  // namespace gapless
