#pragma once

#include <string_view>

namespace gapless {

// The release, such as "1.2.0".
std::string_view Version();

}  // namespace gapless
