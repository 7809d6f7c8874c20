#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "common/promql/syntax/expression.h"

namespace gapless::promql {

// Checks a node against its arguments, which are complete, and works out its other fields.
absl::Status Complete(Expression& expression);

// Sets `shows_resets` throughout a whole tree.
void MarkWhereResetsShow(Expression& expression, bool shows_resets = false);

std::string_view NameOf(ValueType type);

}  // namespace gapless::promql
