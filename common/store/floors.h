#pragma once

#include "common/model/retention.h"
#include "common/store/child_store.h"

namespace gapless::store {

// The longest retention among these series of a part.
Millis RetentionOf(std::string_view child, const Retention& retention, const Part& part,
                   DimensionMask series = kAllDimensions);

// A store keeps nothing of a child that is no newer than a floor, and a copy does not want it.
class Floors {
 public:
  // For one who wants everything.
  Floors() = default;
  Floors(const ChildStore& child, const Retention& retention)
      : child_(&child), retention_(&retention) {}

  // Of the series of a part, or of these, that is kept longest.
  Time Of(const Part& part, DimensionMask series = kAllDimensions) const;
  // Every part's lies between these.
  Time lowest() const;
  Time highest() const;

 private:
  Time KeptFor(Millis kept, bool is_priority) const;

  const ChildStore* child_ = nullptr;
  const Retention* retention_ = nullptr;
};

}  // namespace gapless::store
