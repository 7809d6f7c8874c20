#pragma once

#include <functional>
#include <string>

#include "common/base/time.h"

namespace gapless::child {

// The time since the machine started is right whatever the wall clock says. So the wall clock has
// been stepped exactly when the boot time that it implies has moved.
struct BootClock {
  static BootClock OfThisMachine();

  std::string boot_id;  // Empty if it is not known.
  std::function<Time()> wall_clock;
  std::function<Millis()> uptime;
};

}  // namespace gapless::child
