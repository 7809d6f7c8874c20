#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/promql/evaluation.h"
#include "common/promql/window.h"

namespace gapless::promql {

// One evaluation of a call.
struct Invocation {
  size_t argument_count() const { return expression.arguments.size(); }
  const Expression& argument(size_t index) const { return expression.arguments[index]; }
  const std::string& text(size_t index) const { return *argument(index).As<std::string>(); }
  absl::StatusOr<Scalars> EvaluateScalar(size_t index) const {
    return evaluation.EvaluateScalar(argument(index), steps);
  }

  Evaluation& evaluation;
  const Expression& expression;
  const Steps& steps;
};

enum class Arity : uint8_t {
  kExact,
  kLastIsOptional,
  kLastRepeats,  // Any number of times, or none.
};

// What else the tree must know of a function.
enum class Trait : uint8_t {
  kNone,
  kReadsTime,  // It may change from step to step, though its arguments do not.
  kSetsLabel,
  kSorts,
  kReadsTotals,  // Of a histogram: its count and its sum.
  kReadsBuckets,
};

struct Function {
  std::string_view name;
  std::vector<ValueType> parameters;
  std::function<absl::Status(const Invocation&, Sink)> evaluate;
  Trait trait = Trait::kNone;
  Arity arity = Arity::kExact;
  ValueType result = ValueType::kVector;
};

inline constexpr std::string_view kLabelReplace = "label_replace";

// Null if there is none.
const Function* FindFunction(std::string_view name);
bool IsExperimentalFunction(std::string_view name);

// Each file of this folder has some.
std::vector<Function> MathFunctions();
std::vector<Function> TimeFunctions();
std::vector<Function> VectorFunctions();
std::vector<Function> HistogramFunctions();
std::vector<Function> RateFunctions();
std::vector<Function> OverTimeFunctions();

// Changes each float of the first argument, and drops its histograms and names.
absl::Status MapFloats(const Invocation& call,
                       absl::FunctionRef<Number(double value, size_t step)> change, Sink sink);

// Reduces the windows of an argument, and drops its names.
absl::Status MapWindows(const Invocation& call, size_t argument, const Reduction& reduction,
                        Sink sink);
// A function that does so with its only argument.
Function OfWindows(std::string_view name, Reduction reduction);

}  // namespace gapless::promql
