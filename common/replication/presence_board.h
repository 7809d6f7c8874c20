#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/base/mutex.h"
#include "common/base/status.h"
#include "common/replication/presence.h"

namespace gapless::replication {

// What queries must know of the streams, and the store does not have. A NodeStatus has more, but
// waits for the protocol's thread. A node changes the children here before it lets go of the
// store's lock, so whoever holds that lock sees the two agree. Safe from any thread.
class PresenceBoard {
 public:
  using Children = absl::flat_hash_map<std::string, Presence>;

  // Empty unless a stream brings the child.
  std::optional<Presence> Of(std::string_view child) const {
    const MutexLock lock(mutex_);
    const auto it = children_.find(ToAbsl(child));
    return it == children_.end() ? std::nullopt : std::optional(it->second);
  }
  void Set(const std::string& child, Presence presence) {
    const MutexLock lock(mutex_);
    children_[child] = std::move(presence);
  }
  void SetAll(Children children) {
    const MutexLock lock(mutex_);
    children_.swap(children);
  }

  // The addresses that are dialled for children, and from which none has ever come.
  struct Unreached {
    size_t count = 0;
    std::vector<std::string> first;  // A few of them.
  };
  // Where there may be samples of which the store has had no word.
  struct Unheard {
    Unreached unreached;
    // The names of the enrolled sites of this shard that have never connected, in order.
    std::shared_ptr<const std::vector<std::string>> sites =
        std::make_shared<std::vector<std::string>>();
    bool has_sibling = false;  // See RollCall.
  };
  Unheard unheard() const {
    const MutexLock lock(mutex_);
    return unheard_;
  }
  void SetUnreached(Unreached unreached) {
    const MutexLock lock(mutex_);
    unheard_.unreached = std::move(unreached);
  }
  void SetWaitingSites(std::vector<std::string> names) {
    const MutexLock lock(mutex_);
    unheard_.sites = std::make_shared<std::vector<std::string>>(std::move(names));
  }
  void SetHasUnheardSibling(bool has_sibling) {
    const MutexLock lock(mutex_);
    unheard_.has_sibling = has_sibling;
  }

 private:
  mutable Mutex mutex_;
  Children children_ ABSL_GUARDED_BY(mutex_);
  Unheard unheard_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::replication
