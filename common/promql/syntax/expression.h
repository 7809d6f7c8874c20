#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/model/pattern.h"
#include "common/model/selector.h"
#include "common/promql/grouping.h"
#include "common/promql/steps.h"
#include "common/promql/value_type.h"

// A query as a tree, with its types checked and its durations worked out.
namespace gapless::promql {

// The modifiers `@` and `offset`.
struct Shift {
  Steps Apply(const Steps& steps) const {
    return {at.value_or(steps.first) - offset.value_or(Millis(0)), at ? Millis(0) : steps.interval,
            steps.count};
  }

  std::optional<Time> at;
  std::optional<Millis> offset;
};

struct Selection {
  std::vector<Matcher> matchers;
  Selector selector;
  std::optional<Millis> range;
  Shift shift;
};

struct Subquery {
  Millis range{0};
  Millis step{0};
  Shift shift;
};

struct Function;

struct Call {
  const Function* function = nullptr;
  std::optional<Pattern> pattern;  // Of label_replace, unless it is not valid.
};

enum class Aggregator : uint8_t {
  kSum,
  kAvg,
  kMin,
  kMax,
  kCount,
  kGroup,
  kStddev,
  kStdvar,
  // These have a parameter, which is their first argument.
  kQuantile,
  kTopk,
  kBottomk,
  kCountValues,
};

struct Aggregation {
  Aggregator aggregator{};
  std::string_view name;
  Grouping grouping;
};

enum class Operator : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kModulo,
  kPower,
  kAtan2,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kTrimUpper,
  kTrimLower,
  kAnd,
  kOr,
  kUnless,
};

constexpr bool IsArithmetic(Operator op) { return op <= Operator::kAtan2; }
constexpr bool IsComparison(Operator op) {
  return op >= Operator::kEqual && op <= Operator::kGreaterOrEqual;
}
constexpr bool IsOfSets(Operator op) { return op >= Operator::kAnd; }

enum class Cardinality : uint8_t { kOneToOne, kManyToOne, kOneToMany };

struct Operation {
  bool drops_name() const { return IsArithmetic(op) || gives_bool; }

  Operator op{};
  std::string_view name;
  bool gives_bool = false;
  Grouping matching{.is_without = true};
  Cardinality cardinality{};
  std::vector<std::string> copied_labels;  // From the side of one.
};

// A plus changes no value. But its result is no selector, which `timestamp` and `absent` can tell.
struct Sign {
  bool is_minus = false;
};

struct Expression {
  template <typename Node>
  const Node* As() const {
    return std::get_if<Node>(&node);
  }

  std::variant<double, std::string, Selection, Subquery, Call, Aggregation, Operation, Sign> node;
  std::vector<Expression> arguments;
  ValueType type{};
  size_t position = 0;  // In the text.
  size_t depth = 1;
  // It has the same value at every step.
  bool is_constant = false;
  // Two of its series may differ in nothing but their metric names.
  bool mixes_names = false;
  // In an instant query, the order of its series has a meaning.
  bool is_ordered = false;
  // Its histograms are asked for nothing but their counts and sums. Prometheus then shows where
  // they were reset, and warns when such a histogram is added to one that was not.
  bool shows_resets = false;
};

}  // namespace gapless::promql
