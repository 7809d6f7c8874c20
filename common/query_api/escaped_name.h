#pragma once

#include <string>
#include <string_view>

namespace gapless::query_api {

// The inverse of LegacyName: U__a_2e_b becomes a.b. As in Prometheus, a name that is not well
// escaped stands for itself.
std::string UnescapedName(std::string_view name);

}  // namespace gapless::query_api
