#pragma once

#include <span>

#include "common/model/matcher.h"

// What the text of a selector proves about series that no store has shown yet.
namespace gapless::query_api {

// Whether each series that meets `narrow` is sure to meet `wide`.
bool Implies(std::span<const Matcher> narrow, std::span<const Matcher> wide);

}  // namespace gapless::query_api
