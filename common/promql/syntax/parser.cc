#include "common/promql/syntax/parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/model/series_name.h"
#include "common/promql/functions/function.h"
#include "common/promql/syntax/checks.h"
#include "common/promql/syntax/durations.h"
#include "common/promql/syntax/words.h"

namespace gapless::promql {
namespace {

// Prometheus takes it from its `evaluation_interval`, of which this is the default.
constexpr Millis kDefaultSubqueryStep = std::chrono::minutes(1);

constexpr auto kAggregators = std::to_array<std::pair<std::string_view, Aggregator>>({
    {"sum", Aggregator::kSum},
    {"avg", Aggregator::kAvg},
    {"min", Aggregator::kMin},
    {"max", Aggregator::kMax},
    {"count", Aggregator::kCount},
    {"group", Aggregator::kGroup},
    {"stddev", Aggregator::kStddev},
    {"stdvar", Aggregator::kStdvar},
    {"quantile", Aggregator::kQuantile},
    {"topk", Aggregator::kTopk},
    {"bottomk", Aggregator::kBottomk},
    {"count_values", Aggregator::kCountValues},
});

// No query has more regular expressions than this.
size_t BoundRegexes(std::string_view text) {
  size_t count = std::ranges::count(text, '~');
  for (size_t at = 0; (at = text.find(kLabelReplace, at)) != std::string_view::npos; ++at) ++count;
  return std::max<size_t>(count, 1);
}

Shift* ShiftOf(Expression& expression) {
  if (auto* selection = std::get_if<Selection>(&expression.node)) return &selection->shift;
  if (auto* subquery = std::get_if<Subquery>(&expression.node)) return &subquery->shift;
  return nullptr;
}

// Each function reads into an expression of its caller's, which keeps the frames of a deep
// recursion small.
class Parser {
 public:
  Parser(std::string_view text, const Timing& timing, size_t regex_bytes)
      : text_(text), timing_(timing), bytes_per_regex_(regex_bytes / BoundRegexes(text)) {}

  absl::Status ReadAll(Expression& out) {
    if (text_.Rest().empty()) return absl::InvalidArgumentError("no expression found in input");
    GAPLESS_RETURN_IF_ERROR(Read(out));
    return text_.Rest().empty() ? absl::OkStatus() : text_.Expected("an operator or the end");
  }

  size_t error_position() const { return error_position_.value_or(text_.position()); }

 private:
  // Reads as far as the operators bind at least by `precedence`.
  absl::Status Read(Expression& out, int precedence = 0) {
    GAPLESS_RETURN_IF_ERROR(CheckDepth(++depth_));
    GAPLESS_RETURN_IF_ERROR(ReadOperand(out));
    while (const OperatorWord* word = TakeOperator(text_, precedence)) {
      Wrap(out);
      Operation& operation = out.node.emplace<Operation>(Operation{word->op, word->text});
      GAPLESS_RETURN_IF_ERROR(ReadModifiers(operation));
      GAPLESS_RETURN_IF_ERROR(Read(out.arguments.emplace_back(), word->right_precedence()));
      GAPLESS_RETURN_IF_ERROR(Finish(out));
    }
    --depth_;
    return absl::OkStatus();
  }

  absl::Status ReadOperand(Expression& out) {
    text_.Rest();
    out.position = text_.position();
    if (const bool is_minus = text_.Take("-"); is_minus || text_.Take("+")) {
      out.node = Sign{is_minus};
      GAPLESS_RETURN_IF_ERROR(Read(out.arguments.emplace_back(), kPowerPrecedence));
      return Finish(out);
    }
    const bool is_enclosed = text_.Take("(");
    GAPLESS_RETURN_IF_ERROR(is_enclosed ? Read(out) : ReadTerm(out));
    if (is_enclosed) GAPLESS_RETURN_IF_ERROR(Expect(text_, ")"));
    return ReadSuffixes(out, is_enclosed);
  }

  absl::Status ReadTerm(Expression& out) {
    QueryText after_name = text_;
    const std::string_view name = after_name.TakeName(NameKind::kMetric);
    if (IsAtNumber(text_)) {
      GAPLESS_ASSIGN_OR_RETURN(out.node, TakeNumber(text_));
    } else if (text_.IsAtString()) {
      GAPLESS_ASSIGN_OR_RETURN(out.node, text_.TakeString("a string"));
    } else if (name.empty() && !text_.Rest().starts_with('{')) {
      return text_.Expected("an expression");
    } else if (StartsArguments(after_name)) {
      GAPLESS_RETURN_IF_ERROR(ReadApplication(name, after_name, out));
    } else {
      GAPLESS_RETURN_IF_ERROR(ReadSelection(out.node.emplace<Selection>(), !name.empty()));
    }
    return Finish(out);
  }

  static bool StartsArguments(QueryText text) {
    return text.Take("(") || TakeKeyword(text, "by") || TakeKeyword(text, "without");
  }

  absl::Status ReadSelection(Selection& out, bool has_name) {
    GAPLESS_ASSIGN_OR_RETURN(out.matchers, text_.TakeSelector());
    size_t regexes = 0;
    for (const Matcher& matcher : out.matchers) {
      if (has_name && matcher.name == kNameLabel && &matcher != out.matchers.data()) {
        return absl::InvalidArgumentError(
            absl::StrCat("metric name must not be set twice: ", Quoted(out.matchers[0].value),
                         " or ", Quoted(matcher.value)));
      }
      regexes += matcher.op >= MatchOperator::kRegex ? 1 : 0;
    }
    GAPLESS_ASSIGN_OR_RETURN(out.selector,
                             Selector::From(out.matchers, regexes * bytes_per_regex_));
    return absl::OkStatus();
  }

  // A call or an aggregation.
  absl::Status ReadApplication(std::string_view name, const QueryText& after_name,
                               Expression& out) {
    for (const auto& [word, aggregator] : kAggregators) {
      if (!absl::EqualsIgnoreCase(ToAbsl(name), ToAbsl(word))) continue;
      text_ = after_name;
      Grouping& grouping = out.node.emplace<Aggregation>(Aggregation{aggregator, word}).grouping;
      GAPLESS_ASSIGN_OR_RETURN(const bool is_grouped, ReadGrouping("by", "without", grouping));
      GAPLESS_RETURN_IF_ERROR(ReadArguments(out.arguments));
      return is_grouped ? absl::OkStatus() : ReadGrouping("by", "without", grouping).status();
    }
    if (IsExperimentalFunction(name)) return Experimental("function " + Quoted(name));
    Call& call = out.node.emplace<Call>(Call{FindFunction(name)});
    if (call.function == nullptr) {
      return absl::InvalidArgumentError("unknown function with name " + Quoted(name));
    }
    text_ = after_name;
    GAPLESS_RETURN_IF_ERROR(ReadArguments(out.arguments));
    if (name == kLabelReplace && !out.arguments.empty()) CompilePattern(out.arguments.back(), call);
    return absl::OkStatus();
  }

  void CompilePattern(const Expression& argument, Call& call) const {
    if (argument.type != ValueType::kString) return;
    absl::StatusOr<Pattern> pattern =
        Pattern::Compile(*argument.As<std::string>(), bytes_per_regex_);
    if (pattern.ok()) call.pattern = *std::move(pattern);
  }

  absl::Status ReadArguments(std::vector<Expression>& out) {
    GAPLESS_RETURN_IF_ERROR(Expect(text_, "("));
    if (text_.Take(")")) return absl::OkStatus();
    do {
      GAPLESS_RETURN_IF_ERROR(Read(out.emplace_back()));
    } while (text_.Take(","));
    return text_.Take(")") ? absl::OkStatus() : text_.Expected("an operator, a comma or )");
  }

  // Whether there is one.
  absl::StatusOr<bool> ReadGrouping(std::string_view with, std::string_view without,
                                    Grouping& out) {
    const bool is_without = TakeKeyword(text_, without);
    if (!is_without && !TakeKeyword(text_, with)) return false;
    out.is_without = is_without;
    GAPLESS_RETURN_IF_ERROR(ReadLabelNames(out.names));
    return true;
  }

  absl::Status ReadLabelNames(std::vector<std::string>& out) {
    GAPLESS_RETURN_IF_ERROR(Expect(text_, "("));
    while (!text_.Take(")")) {
      // Unlike in a selector, a name may have a colon here.
      std::string& name = out.emplace_back(text_.TakeName(NameKind::kMetric));
      if (name.empty()) {
        GAPLESS_ASSIGN_OR_RETURN(name, text_.TakeString("a label name or )"));
      }
      if (!IsValidLabelName(name)) {
        return absl::InvalidArgumentError("invalid label name for grouping: " + Quoted(name));
      }
      if (!text_.Take(",") && !text_.Rest().starts_with(')')) return text_.Expected("a comma or )");
    }
    std::ranges::sort(out);
    out.erase(std::unique(out.begin(), out.end()), out.end());
    return absl::OkStatus();
  }

  absl::Status ReadModifiers(Operation& out) {
    out.gives_bool = TakeKeyword(text_, "bool");
    GAPLESS_ASSIGN_OR_RETURN(const bool is_matched, ReadGrouping("on", "ignoring", out.matching));
    if (const bool is_left = TakeKeyword(text_, "group_left");
        is_left || TakeKeyword(text_, "group_right")) {
      if (!is_matched) {
        return absl::InvalidArgumentError("group_left and group_right must follow on or ignoring");
      }
      out.cardinality = is_left ? Cardinality::kManyToOne : Cardinality::kOneToMany;
      if (text_.Rest().starts_with('(')) GAPLESS_RETURN_IF_ERROR(ReadLabelNames(out.copied_labels));
    }
    for (const char* word : {"fill", "fill_left", "fill_right"}) {
      if (TakeKeywordBeforeList(text_, word)) return Experimental("modifier " + Quoted(word));
    }
    return absl::OkStatus();
  }

  // Ranges, subqueries and their modifiers. In parentheses, a selector is no longer one.
  absl::Status ReadSuffixes(Expression& out, bool is_enclosed) {
    while (true) {
      Shift* shift = is_enclosed ? nullptr : ShiftOf(out);
      if (text_.Take("[")) {
        GAPLESS_RETURN_IF_ERROR(ReadRange(out, std::exchange(is_enclosed, false)));
      } else if (TakeKeyword(text_, "offset")) {
        if (shift == nullptr) return Misplaced("offset");
        if (shift->offset)
          return absl::InvalidArgumentError("offset may not be set multiple times");
        GAPLESS_ASSIGN_OR_RETURN(shift->offset, TakeOffset(text_, timing_));
      } else if (text_.Take("@")) {
        if (shift == nullptr) return Misplaced("@");
        if (shift->at) {
          return absl::InvalidArgumentError("@ <timestamp> may not be set multiple times");
        }
        GAPLESS_ASSIGN_OR_RETURN(shift->at, TakeTime(text_, timing_));
      } else {
        break;
      }
      GAPLESS_RETURN_IF_ERROR(Finish(out));
    }
    for (const char* word : {"anchored", "smoothed"}) {
      if (TakeKeyword(text_, word)) return Experimental("modifier " + Quoted(word));
    }
    return absl::OkStatus();
  }

  static absl::Status Misplaced(const char* modifier) {
    return absl::InvalidArgumentError(
        absl::StrCat(modifier,
                     " modifier must be preceded by an instant vector selector or range vector "
                     "selector or a subquery"));
  }

  absl::Status ReadRange(Expression& out, bool is_enclosed) {
    GAPLESS_ASSIGN_OR_RETURN(const Millis range, TakeLength(text_, timing_));
    if (text_.Take(":")) {
      Millis step = kDefaultSubqueryStep;
      if (!text_.Rest().starts_with(']')) {
        GAPLESS_ASSIGN_OR_RETURN(step, TakeLength(text_, timing_));
      }
      Wrap(out);
      out.node = Subquery{range, step};
      return Expect(text_, "]");
    }
    auto* selection = std::get_if<Selection>(&out.node);
    if (selection == nullptr || selection->range || is_enclosed) {
      return absl::InvalidArgumentError("ranges only allowed for vector selectors");
    }
    if (selection->shift.at || selection->shift.offset) {
      return absl::InvalidArgumentError(absl::StrCat("no ", selection->shift.at ? "@" : "offset",
                                                     " modifiers allowed before range"));
    }
    selection->range = range;
    return Expect(text_, "]");
  }

  // Makes an expression the first argument of a new one in its place.
  static void Wrap(Expression& expression) {
    Expression outer{.position = expression.position};
    outer.arguments.push_back(std::move(expression));
    expression = std::move(outer);
  }

  absl::Status Finish(Expression& expression) {
    absl::Status status = Complete(expression);
    if (!status.ok()) error_position_ = expression.position;
    return status;
  }

  QueryText text_;
  const Timing& timing_;
  const size_t bytes_per_regex_;
  size_t depth_ = 0;
  std::optional<size_t> error_position_;
};

}  // namespace

absl::StatusOr<Expression> ParseExpression(std::string_view text, const Timing& timing,
                                           size_t regex_bytes) {
  Parser parser(text, timing, regex_bytes);
  Expression root;
  if (const absl::Status read = parser.ReadAll(root); !read.ok()) {
    return absl::Status(read.code(), absl::StrCat(PlaceIn(text, parser.error_position()),
                                                  ": parse error: ", read.message()));
  }
  MarkWhereResetsShow(root);
  return root;
}

std::string PlaceIn(std::string_view text, size_t position) {
  const std::string_view before = text.substr(0, position);
  const size_t line_start = before.rfind('\n') + 1;  // Which is 0 without any.
  return absl::StrCat(std::ranges::count(before, '\n') + 1, ":", position - line_start + 1);
}

}  // namespace gapless::promql
