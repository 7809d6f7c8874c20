#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/model/query_text.h"
#include "common/promql/syntax/expression.h"

// The keywords, operators and numbers of PromQL.
namespace gapless::promql {

// Takes `keyword`, in any case, if that is the whole of the next name.
bool TakeKeyword(QueryText& text, std::string_view keyword);
// Likewise, but only if an opening parenthesis follows, which it leaves.
bool TakeKeywordBeforeList(QueryText& text, std::string_view keyword);
absl::Status Expect(QueryText& text, std::string_view token);

struct OperatorWord {
  // What the operand on its right may have without parentheses.
  int right_precedence() const { return op == Operator::kPower ? precedence : precedence + 1; }

  std::string_view text;
  Operator op{};
  int precedence = 0;  // The highest binds first.
};

// A sign binds less than a power, and more than all else.
inline constexpr int kPowerPrecedence = 6;

// Takes the next operator, unless it binds less than `precedence`. Null if it takes none.
const OperatorWord* TakeOperator(QueryText& text, int precedence);

bool IsAtNumber(QueryText text);
// Without a sign. A duration such as 1m30s is its number of seconds.
absl::StatusOr<double> TakeNumber(QueryText& text);

absl::Status Experimental(std::string_view what);
absl::Status CheckDepth(size_t depth);

}  // namespace gapless::promql
