#pragma once

#include <string_view>

#include "common/base/time.h"

namespace gapless {

// The release, such as "1.2.0".
std::string_view Version();
Time BuildTime();

}  // namespace gapless
