#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "common/base/time.h"
#include "parent-svc/discovery/finding.h"

namespace gapless {

// Looks at once, and again after each pause, on a thread of its own. A lookup or a read cannot be
// cancelled, so the watch ends without waiting for one.
class Watch {
 public:
  // It may outlive the watch, so it must own all that it uses.
  using Look = std::function<std::optional<Finding>()>;
  // Never called once the watch has ended.
  using Take = std::function<void(Finding)>;

  Watch(Millis pause, Look look, Take take);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // How long the present look has lasted, or 0 between two.
  Millis waiting() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace gapless
