#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/matcher.h"

namespace gapless {

// The only values of `label` that can meet all the matchers, if one of them lists its values: with
// =, or with =~ and alternatives of plain text, as Grafana writes a variable.
std::optional<std::vector<std::string>> ListedValues(std::span<const Matcher> matchers,
                                                     std::string_view label);

}  // namespace gapless
