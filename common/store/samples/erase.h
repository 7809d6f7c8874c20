#pragma once

#include <cstddef>
#include <span>

#include "common/base/time.h"
#include "common/model/ids.h"

// The results of ChildStore::DeletedOf and ChildStore::Erase.
namespace gapless::store {

// What one deletion takes of one part.
struct DeletedSeries {
  DimensionMask series = 0;
  TimeRange range;
};

bool IsDeleted(std::span<const DeletedSeries> deleted, DimensionId dimension, Time time);

struct Erased {
  size_t samples = 0;
  size_t rewritten = 0;  // The samples of the blocks that had to be encoded again.
  bool is_done = true;
};

}  // namespace gapless::store
