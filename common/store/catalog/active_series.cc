#include "common/store/catalog/active_series.h"

#include <algorithm>
#include <utility>

namespace gapless::store {

void ActiveSeries::Move(Dimension& series, Mark mark) {
  const Mark old = std::exchange(series.newest, mark);
  if (IsCounted(old) && --counts_[old] == 0) counts_.erase(old);
  if (IsCounted(mark)) ++counts_[mark];
}

void ActiveSeries::Presume(Part& part, DimensionMask series, Time time) {
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    Dimension& dimension = part.dimensions_[i];
    if ((series & MaskOf(i)) != 0 && MarkOf(time) > dimension.newest) Move(dimension, MarkOf(time));
  }
}

void ActiveSeries::Remove(Part& part) {
  for (Dimension& dimension : part.dimensions_) Move(dimension, 0);
}

size_t ActiveSeries::Count(Time now) const {
  size_t count = 0;
  const Mark oldest = MarkOf(std::max(now - kWindow, kAllTime.after));
  for (auto it = counts_.lower_bound(oldest); it != counts_.end(); ++it) count += it->second;
  return count;
}

bool ActiveSeries::HasAny(const Part& part, Time now) {
  const Mark oldest = MarkOf(std::max(now - kWindow, kAllTime.after));
  return std::ranges::any_of(part.dimensions(), [&](const Dimension& series) {
    return IsCounted(series.newest) && series.newest >= oldest;
  });
}

DimensionMask ActiveSeries::EndedOf(const Part& part) {
  const Mark oldest = MarkOf(std::max(part.extent().before - kWindow, kAllTime.after));
  DimensionMask ended = 0;
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    const Mark mark = part.dimensions()[i].newest;
    if (mark < oldest || (mark & kEnded) != 0) ended |= MaskOf(i);
  }
  return ended;
}

}  // namespace gapless::store
