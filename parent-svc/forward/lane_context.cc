#include "parent-svc/forward/lane_context.h"

#include "parent-svc/forward/sharing/share.h"

namespace gapless::forward {

std::function<bool()> LaneContext::WatchForNews() const {
  return [this, known = deletions.known(), yields = share ? share->yields() : 0] {
    return deletions.Refresh() != known || (share && share->yields() != yields);
  };
}

}  // namespace gapless::forward
