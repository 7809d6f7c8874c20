#include "common/store/floors.h"

#include <algorithm>

namespace gapless::store {

Time Floors::KeptFor(Millis kept) const {
  const ChildState& state = child_->state();
  return std::max(
      ExpiredUntil(child_->store_state().retention_time, kept),
      KeepsLess(retention_->usual(), kept) ? state.retained_evicted_until : state.evicted_until);
}

Time Floors::Of(const Part& part, DimensionMask series) const {
  return child_ == nullptr ? kAllTime.after
                           : KeptFor(RetentionOf(child_->name(), *retention_, part, series));
}

Time Floors::lowest() const {
  return child_ == nullptr ? kAllTime.after : KeptFor(retention_->longest());
}

Time Floors::highest() const {
  return child_ == nullptr ? kAllTime.after : KeptFor(retention_->shortest());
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
