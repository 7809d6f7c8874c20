#include "common/store/floors.h"

#include <algorithm>

namespace gapless::store {

Time Floors::KeptFor(Millis kept, bool is_priority) const {
  const ChildState& state = child_->state();
  return std::max(ExpiredUntil(child_->store_state().retention_time, kept),
                  is_priority || KeepsLess(retention_->usual(), kept) ? state.retained_evicted_until
                                                                      : state.evicted_until);
}

Time Floors::Of(const Part& part, DimensionMask series) const {
  return child_ == nullptr
             ? kAllTime.after
             : KeptFor(RetentionOf(child_->name(), *retention_, part, series), part.is_priority());
}

Time Floors::lowest() const {
  return child_ == nullptr ? kAllTime.after
                           : KeptFor(retention_->longest(), !child_->catalog().priority().empty());
}

Time Floors::highest() const {
  return child_ == nullptr ? kAllTime.after
                           : KeptFor(retention_->shortest(), /*is_priority=*/false);
}

Millis RetentionOf(std::string_view child, const Retention& retention, const Part& part,
                   DimensionMask series) {
  if (retention.is_uniform() || (series & part.all_dimensions()) == 0) return retention.usual();
  Millis longest = retention.shortest();
  for (size_t i = 0; i < part.dimensions().size() && longest != retention.longest(); ++i) {
    if ((series & MaskOf(i)) == 0) continue;
    const Millis own = retention.Of(child, part.chart().labels, part.dimensions()[i].labels);
    if (KeepsLess(longest, own)) longest = own;
  }
  return longest;
}

}  // namespace gapless::store
