#pragma once

#include "common/promql/notes.h"
#include "common/promql/series.h"
#include "common/promql/syntax/expression.h"

// What an operator makes of two values.
namespace gapless::promql {

// For arithmetic, and for a comparison, which gives 0 or 1.
double Calculate(Operator op, double left, double right);

struct Outcome {
  // False if the operator does not apply to such values. They then count as never having met.
  bool is_defined = true;
  Value value;  // None if a comparison filters it out.
};

// A comparison that holds gives `kept`, which is one of the two.
Outcome Apply(const Operation& operation, const Value& left, const Value& right, const Value& kept,
              Budget& budget, Notes& notes);

}  // namespace gapless::promql
