#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/matcher.h"

// What the text of a selector proves about series that no store has shown yet.
namespace gapless::query_api {

// The only values of `label` that can meet all the matchers, if one of them lists its values: with
// =, or with =~ and alternatives of plain text, as Grafana writes a variable.
std::optional<std::vector<std::string>> ListedValues(std::span<const Matcher> matchers,
                                                     std::string_view label);

// Whether each series that meets `narrow` is sure to meet `wide`.
bool Implies(std::span<const Matcher> narrow, std::span<const Matcher> wide);

}  // namespace gapless::query_api
