#pragma once

#include <string>
#include <string_view>

#include "common/model/plain_name.h"

namespace gapless {

// Before version 3, Prometheus refuses a whole answer if one name in it needs quotes.
enum class NameStyle : bool { kExact, kLegacy };

inline constexpr std::string_view kLegacyPrefix = "U__";

// The name itself if it needs no quotes, and otherwise Prometheus's "values" escaping of it, which
// keeps different names apart: a.b becomes U__a_2e_b. `name` is valid UTF-8.
std::string LegacyName(std::string_view name, NameKind kind);

}  // namespace gapless
