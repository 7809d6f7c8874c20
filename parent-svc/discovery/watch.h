#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "common/base/time.h"
#include "parent-svc/discovery/finding.h"

namespace gapless::discovery {

// Calls `look` at once, and again after each pause, on a thread of its own. A DNS lookup or a read
// of a file may hang and cannot be cancelled, so the destructor does not wait for the thread.
class Watch {
 public:
  // A call may outlast the watch, so the function must own everything that it uses.
  using Look = std::function<std::optional<Finding>()>;
  // Receives each finding. It is never called once the destructor has returned.
  using Report = std::function<void(Finding)>;

  Watch(Millis pause, Look look, Report report);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // How long the present look has lasted, or 0 during a pause.
  Millis waiting() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace gapless::discovery
