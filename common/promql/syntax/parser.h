#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/promql/engine.h"
#include "common/promql/syntax/expression.h"

namespace gapless::promql {

// Fails as Query::Parse does. The regular expressions share `regex_bytes`.
absl::StatusOr<Expression> ParseExpression(std::string_view text, const Timing& timing,
                                           size_t regex_bytes);

// The line and the column, as in "1:5".
std::string PlaceIn(std::string_view text, size_t position);

}  // namespace gapless::promql
