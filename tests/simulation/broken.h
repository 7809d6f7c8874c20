#pragma once

#include <sstream>

#include "tests/support/cluster/machine.h"

namespace gapless {

// Says what `machine` has done wrong.
template <typename... Parts>
absl::Status Broken(const Machine& machine, const Parts&... parts) {
  std::ostringstream text;
  ((text << machine.name() << " ") << ... << parts);
  return absl::InternalError(text.str());
}

}  // namespace gapless
