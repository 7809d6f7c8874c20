#include <cmath>
#include <numbers>

#include "common/base/status.h"
#include "common/promql/functions/function.h"

namespace gapless::promql {
namespace {

using std::numbers::pi;

Function OfFloats(std::string_view name, double (*calculate)(double)) {
  return {name, {ValueType::kVector}, [calculate](const Invocation& call, Sink sink) {
            return MapFloats(
                call, [&](double value, size_t /*step*/) { return calculate(value); }, sink);
          }};
}

// With a scalar as its second argument, which is 1 if it is left out.
Function OfFloatsAndScalar(std::string_view name, double (*calculate)(double, double),
                           Arity arity = Arity::kExact) {
  const auto evaluate = [calculate](const Invocation& call, Sink sink) -> absl::Status {
    const Expression one{.node = 1.0};
    GAPLESS_ASSIGN_OR_RETURN(const Scalars scalars,
                             call.evaluation.EvaluateScalar(
                                 call.argument_count() > 1 ? call.argument(1) : one, call.steps));
    return MapFloats(
        call, [&](double value, size_t step) { return calculate(value, *scalars[step]); }, sink);
  };
  return {name, {ValueType::kVector, ValueType::kScalar}, evaluate, Trait::kNone, arity};
}

// Unlike std::fmax, it is NaN if either is, but for an infinity that nothing could exceed.
double AtLeast(double value, double least) {
  if (value == kInfinity || least == kInfinity) return kInfinity;
  if (value == least) return std::signbit(value) ? least : value;
  return std::isnan(value) || value > least ? value : least;
}

double AtMost(double value, double most) { return -AtLeast(-value, -most); }

absl::Status Clamp(const Invocation& call, Sink sink) {
  GAPLESS_ASSIGN_OR_RETURN(const Scalars least, call.EvaluateScalar(1));
  GAPLESS_ASSIGN_OR_RETURN(const Scalars most, call.EvaluateScalar(2));
  const auto clamp = [&](double value, size_t step) {
    if (*most[step] < *least[step]) return Number();
    return Number(AtLeast(AtMost(value, *most[step]), *least[step]));
  };
  return MapFloats(call, clamp, sink);
}

// Dividing by the inverse gives 0.3 for a unit of 0.1, where multiplying would not.
double RoundTo(double value, double unit) {
  const double inverse = 1 / unit;
  return std::floor(value * inverse + 0.5) / inverse;
}

absl::Status Pi(const Invocation& call, Sink sink) {
  return sink(call.evaluation.Tabulate(call.steps, [](size_t /*step*/) { return pi; }));
}

}  // namespace

std::vector<Function> MathFunctions() {
  using enum ValueType;
  return {
      OfFloats("abs", [](double x) { return std::abs(x); }),
      OfFloats("ceil", [](double x) { return std::ceil(x); }),
      OfFloats("floor", [](double x) { return std::floor(x); }),
      OfFloats("sgn", [](double x) { return std::abs(x) > 0 ? std::copysign(1.0, x) : x; }),
      OfFloats("sqrt", [](double x) { return std::sqrt(x); }),
      OfFloats("exp", [](double x) { return std::exp(x); }),
      OfFloats("ln", [](double x) { return std::log(x); }),
      OfFloats("log2", [](double x) { return std::log2(x); }),
      OfFloats("log10", [](double x) { return std::log10(x); }),
      OfFloats("sin", [](double x) { return std::sin(x); }),
      OfFloats("cos", [](double x) { return std::cos(x); }),
      OfFloats("tan", [](double x) { return std::tan(x); }),
      OfFloats("asin", [](double x) { return std::asin(x); }),
      OfFloats("acos", [](double x) { return std::acos(x); }),
      OfFloats("atan", [](double x) { return std::atan(x); }),
      OfFloats("sinh", [](double x) { return std::sinh(x); }),
      OfFloats("cosh", [](double x) { return std::cosh(x); }),
      OfFloats("tanh", [](double x) { return std::tanh(x); }),
      OfFloats("asinh", [](double x) { return std::asinh(x); }),
      OfFloats("acosh", [](double x) { return std::acosh(x); }),
      OfFloats("atanh", [](double x) { return std::atanh(x); }),
      OfFloats("rad", [](double x) { return x * pi / 180; }),
      OfFloats("deg", [](double x) { return x * 180 / pi; }),
      OfFloatsAndScalar("round", RoundTo, Arity::kLastIsOptional),
      OfFloatsAndScalar("clamp_min", AtLeast),
      OfFloatsAndScalar("clamp_max", AtMost),
      {"clamp", {kVector, kScalar, kScalar}, Clamp},
      {.name = "pi", .evaluate = Pi, .result = kScalar},
  };
}

}  // namespace gapless::promql
