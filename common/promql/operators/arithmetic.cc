#include "common/promql/operators/arithmetic.h"

#include <cmath>
#include <optional>

#include "common/base/status.h"
#include "common/promql/histogram/algebra.h"
#include "common/promql/histogram/estimates.h"

namespace gapless::promql {
namespace {

std::optional<FloatHistogram> CalculateWithFloat(Operator op, FloatHistogram histogram,
                                                 double number) {
  switch (op) {
    case Operator::kMultiply:
      histogram.Multiply(number);
      return histogram;
    case Operator::kDivide:
      histogram.Divide(number);
      return histogram;
    case Operator::kTrimUpper:
      return Trimmed(std::move(histogram), TrimmedEnd::kUpper, number);
    case Operator::kTrimLower:
      return Trimmed(std::move(histogram), TrimmedEnd::kLower, number);
    default:
      return std::nullopt;
  }
}

// At least one of them is a histogram. If there is no result, it notes why.
std::optional<FloatHistogram> CalculateHistogram(Operator op, const Value& left, const Value& right,
                                                 Notes& notes) {
  const auto undefined = [&](Note note) {
    notes.Add(note);
    return std::nullopt;
  };
  if (left.number) {
    if (op != Operator::kMultiply) return undefined(Note::kFloatWithHistogram);
    return CalculateWithFloat(op, *right.histogram, *left.number);
  }
  if (right.number) {
    auto result = CalculateWithFloat(op, *left.histogram, *right.number);
    return result ? result : undefined(Note::kHistogramWithFloat);
  }
  const bool is_sum = op == Operator::kAdd;
  if (!is_sum && op != Operator::kSubtract) return undefined(Note::kHistogramWithHistogram);
  if (!AreCompatible(*left.histogram, *right.histogram))
    return undefined(Note::kIncompatibleLayouts);
  if (ResetsCollide(*left.histogram, *right.histogram)) {
    notes.Add(is_sum ? Note::kResetsCollideInAddition : Note::kResetsCollideInSubtraction);
  }
  return (is_sum ? Plus : Minus)(*left.histogram, *right.histogram, notes);
}

Outcome Compared(const Operation& operation, bool holds, const Value& kept) {
  if (operation.gives_bool) return {.value = {holds ? 1.0 : 0.0}};
  return {.value = holds ? kept : Value()};
}

}  // namespace

double Calculate(Operator op, double left, double right) {
  switch (op) {
    case Operator::kAdd:
      return left + right;
    case Operator::kSubtract:
      return left - right;
    case Operator::kMultiply:
      return left * right;
    case Operator::kDivide:
      return left / right;
    case Operator::kModulo:
      return std::fmod(left, right);
    case Operator::kPower:
      return std::pow(left, right);
    case Operator::kAtan2:
      return std::atan2(left, right);
    case Operator::kEqual:
      return left == right ? 1 : 0;
    case Operator::kNotEqual:
      return left != right ? 1 : 0;
    case Operator::kLess:
      return left < right ? 1 : 0;
    case Operator::kLessOrEqual:
      return left <= right ? 1 : 0;
    case Operator::kGreater:
      return left > right ? 1 : 0;
    case Operator::kGreaterOrEqual:
      return left >= right ? 1 : 0;
    default:
      FailCheck("an operator of floats", __FILE__, __LINE__);
  }
}

Outcome Apply(const Operation& operation, const Value& left, const Value& right, const Value& kept,
              Budget& budget, Notes& notes) {
  const Operator op = operation.op;
  if (left.number && right.number) {
    if (IsArithmetic(op)) return {.value = {Calculate(op, *left.number, *right.number)}};
    if (IsComparison(op)) {
      return Compared(operation, Calculate(op, *left.number, *right.number) != 0, kept);
    }
    notes.Add(Note::kFloatWithFloat);
    return {.is_defined = false};
  }
  if (left.histogram && right.histogram && (op == Operator::kEqual || op == Operator::kNotEqual)) {
    return Compared(operation, left.histogram->Equals(*right.histogram) == (op == Operator::kEqual),
                    kept);
  }
  std::optional<FloatHistogram> result = CalculateHistogram(op, left, right, notes);
  if (!result) return {.is_defined = false};
  result->Compact();
  return {.value = {.histogram = budget.Keep(*std::move(result))}};
}

}  // namespace gapless::promql
