#include "common/promql/syntax/checks.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"
#include "common/promql/functions/function.h"
#include "common/promql/syntax/words.h"

namespace gapless::promql {
namespace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status ExpectType(const Expression& argument, ValueType type, const std::string& place) {
  if (argument.type == type) return absl::OkStatus();
  return Invalid("expected type ", ToAbsl(NameOf(type)), " in ", place, ", got ",
                 ToAbsl(NameOf(argument.type)));
}

bool IsScalarOrVector(const Expression& argument) {
  return argument.type == ValueType::kScalar || argument.type == ValueType::kVector;
}

// Each overload finds the fields as the arguments together have them.
class Completer {
 public:
  explicit Completer(Expression& expression) : self_(expression), arguments_(self_.arguments) {}

  absl::Status operator()(double /*number*/) { return Give(kScalar); }
  absl::Status operator()(const std::string& /*text*/) { return Give(kString); }

  absl::Status operator()(const Selection& selection) {
    self_.is_constant = selection.shift.at.has_value();
    self_.mixes_names = std::ranges::none_of(selection.matchers, [](const Matcher& matcher) {
      return matcher.name == kNameLabel && matcher.op == MatchOperator::kEqual;
    });
    if (std::ranges::none_of(selection.matchers, [&](const Matcher& matcher) {
          return selection.selector.Requires(matcher.name);
        })) {
      return Invalid("vector selector must contain at least one non-empty matcher");
    }
    return Give(selection.range ? kMatrix : kVector);
  }

  absl::Status operator()(const Subquery& subquery) {
    self_.is_constant = subquery.shift.at.has_value();
    self_.is_ordered = false;
    if (arguments_[0].type == kVector) return Give(kMatrix);
    return Invalid("subquery is only allowed on instant vector, got ",
                   ToAbsl(NameOf(arguments_[0].type)), " instead");
  }

  absl::Status operator()(const Call& call) {
    const Function& function = *call.function;
    const std::string name = Quoted(function.name);
    const size_t most = function.parameters.size();
    const size_t least = most - (function.arity == Arity::kExact ? 0 : 1);
    const size_t count = arguments_.size();
    if (count < least || (count > most && function.arity != Arity::kLastRepeats)) {
      const char* bound = count < least ? "at least " : "at most ";
      return Invalid("expected ", least == most ? "" : bound, count < least ? least : most,
                     " argument(s) in call to ", name, ", got ", count);
    }
    for (size_t i = 0; i < count; ++i) {
      GAPLESS_RETURN_IF_ERROR(ExpectType(arguments_[i], function.parameters[std::min(i, most - 1)],
                                         "call to function " + name));
    }
    self_.is_constant &= function.trait != Trait::kReadsTime;
    self_.mixes_names |= function.trait == Trait::kSetsLabel;
    self_.is_ordered |= function.trait == Trait::kSorts;
    return Give(function.result);
  }

  absl::Status operator()(const Aggregation& aggregation) {
    using enum Aggregator;
    const Aggregator aggregator = aggregation.aggregator;
    const size_t count = aggregator >= kQuantile ? 2 : 1;
    if (arguments_.empty()) return Invalid("no arguments for aggregate expression provided");
    if (arguments_.size() != count) {
      return Invalid("wrong number of arguments for aggregate expression provided, expected ",
                     count, ", got ", arguments_.size());
    }
    GAPLESS_RETURN_IF_ERROR(ExpectType(arguments_.back(), kVector, "aggregation expression"));
    if (count == 2) {
      GAPLESS_RETURN_IF_ERROR(ExpectType(
          arguments_[0], aggregator == kCountValues ? kString : kScalar, "aggregation parameter"));
    }
    self_.is_ordered = aggregator == kTopk || aggregator == kBottomk;
    self_.mixes_names &= self_.is_ordered || aggregation.grouping.Names(kNameLabel);
    self_.mixes_names |= aggregator == kCountValues;
    return Give(kVector);
  }

  absl::Status operator()(const Operation& operation) {
    if (!std::ranges::all_of(arguments_, IsScalarOrVector)) {
      return Invalid("binary expression must contain only scalar and instant vector types");
    }
    const auto vectors = std::ranges::count(arguments_, kVector, &Expression::type);
    const std::string name = Quoted(operation.name);
    if (operation.gives_bool && !IsComparison(operation.op)) {
      return Invalid("bool modifier can only be used on comparison operators");
    }
    if (vectors == 0 && IsComparison(operation.op) && !operation.gives_bool) {
      return Invalid("comparisons between scalars must use BOOL modifier");
    }
    if (vectors < 2 && !operation.matching.names.empty()) {
      return Invalid("vector matching only allowed between instant vectors");
    }
    if (vectors < 2 && IsOfSets(operation.op)) {
      return Invalid("set operator ", name, " not allowed in binary scalar expression");
    }
    if (vectors == 0 && !IsArithmetic(operation.op) && !IsComparison(operation.op)) {
      return Invalid("operator ", name, " not allowed for Scalar operations");
    }
    if (IsOfSets(operation.op) && operation.cardinality != Cardinality::kOneToOne) {
      return Invalid("no grouping allowed for ", name, " operation");
    }
    for (const std::string& label : operation.copied_labels) {
      if (!operation.matching.is_without && operation.matching.Names(label)) {
        return Invalid("label ", Quoted(label), " must not occur in ON and GROUP clause at once");
      }
      self_.mixes_names |= label == kNameLabel;
    }
    self_.mixes_names |= operation.op == Operator::kOr;
    return Give(vectors == 0 ? kScalar : kVector);
  }

  absl::Status operator()(Sign /*sign*/) {
    if (IsScalarOrVector(arguments_[0])) return Give(arguments_[0].type);
    return Invalid(
        "unary expression only allowed on expressions of type scalar or instant vector, got ",
        Quoted(NameOf(arguments_[0].type)));
  }

 private:
  using enum ValueType;

  absl::Status Give(ValueType type) {
    self_.type = type;
    return absl::OkStatus();
  }

  Expression& self_;
  const std::vector<Expression>& arguments_;
};

bool NeedsBuckets(const Expression& expression) {
  if (const Call* call = expression.As<Call>())
    return call->function->trait == Trait::kReadsBuckets;
  const auto* operation = expression.As<Operation>();
  if (operation == nullptr) return expression.As<Subquery>() != nullptr;
  return operation->op == Operator::kTrimUpper || operation->op == Operator::kTrimLower;
}

}  // namespace

absl::Status Complete(Expression& expression) {
  const std::vector<Expression>& arguments = expression.arguments;
  for (const Expression& argument : arguments) {
    expression.depth = std::max(expression.depth, argument.depth + 1);
  }
  GAPLESS_RETURN_IF_ERROR(CheckDepth(expression.depth));
  expression.is_constant = std::ranges::all_of(arguments, &Expression::is_constant);
  expression.mixes_names = std::ranges::any_of(arguments, &Expression::mixes_names);
  expression.is_ordered = std::ranges::any_of(arguments, &Expression::is_ordered);
  return std::visit(Completer(expression), expression.node);
}

void MarkWhereResetsShow(Expression& expression, bool shows_resets) {
  if (NeedsBuckets(expression)) return;
  const Call* call = expression.As<Call>();
  expression.shows_resets =
      shows_resets || (call != nullptr && call->function->trait == Trait::kReadsTotals);
  for (Expression& argument : expression.arguments) {
    MarkWhereResetsShow(argument, expression.shows_resets);
  }
}

std::string_view NameOf(ValueType type) {
  switch (type) {
    case ValueType::kScalar:
      return "scalar";
    case ValueType::kString:
      return "string";
    case ValueType::kVector:
      return "instant vector";
    case ValueType::kMatrix:
      return "range vector";
  }
  return "";
}

}  // namespace gapless::promql
