#include "tests/support/promql/runner.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "absl/strings/match.h"
#include "common/base/status.h"
#include "common/model/series_name.h"
#include "tests/support/promql/judge.h"
#include "tests/support/promql/memory_source.h"
#include "tests/support/promql/pinned_query.h"
#include "tests/support/promql/script.h"

namespace gapless::promql::script {
namespace {

constexpr auto kPortions = std::to_array<Portions>({
    {},
    {.series_per_batch = 1, .samples_per_piece = 1, .exact = true},
    {.series_per_batch = 3, .samples_per_piece = 2},
    {.series_per_batch = 2, .samples_per_piece = 7, .exact = true},
});

// What a range query gives at `time`, as if an instant query had given it.
Answer StepOf(const Answer& range, Time time, ValueType type) {
  Answer step{.type = type};
  for (Answer::Series series : range.series) {
    const auto is_other = [&](const auto& point) { return point.time != time; };
    std::erase_if(series.samples.floats, is_other);
    std::erase_if(series.samples.histograms, is_other);
    if (!series.samples.empty()) step.series.push_back(std::move(series));
  }
  return step;
}

class Runner {
 public:
  explicit Runner(std::string_view name) : name_(name) {}

  void operator()(const Clear&) {
    source_ = {};
    with_start_times_.clear();
  }

  void operator()(const Load& load) {
    source_.Add(load);
    for (const Labels& labels : load.with_start_times) with_start_times_.push_back(labels);
  }

  void operator()(const Eval& eval) {
    Outcome& outcome = outcomes_.emplace_back(Outcome{.line = eval.line, .query = eval.query});
    for (const Portions& portions : kPortions) {
      source_.set_portions(portions);
      outcome.detail = FaultOf(eval);
      if (outcome.detail.empty()) continue;
      outcome.verdict = Verdict::kFailed;
      if (&portions != kPortions.data()) {
        absl::StrAppend(&outcome.detail, "  with pieces of ", portions.samples_per_piece, "\n");
      } else if (const std::string reason = ReasonToLeaveOut(eval); !reason.empty()) {
        outcome.verdict = Verdict::kLeftOut;
        outcome.detail = reason;
      }
      return;
    }
  }

  const std::vector<Outcome>& outcomes() const { return outcomes_; }

 private:
  absl::StatusOr<Answer> Ask(const std::string& text, const Timing& timing) {
    GAPLESS_ASSIGN_OR_RETURN(const Query query, Query::Parse(text, timing));
    return query.Evaluate(source_);
  }

  std::string FaultOf(const Eval& eval) {
    std::string fault = FaultAt(eval, eval.query, eval.timing);
    if (!fault.empty() || eval.timing.step != Millis(0)) return fault;
    const std::optional<std::string> pinned = PinnedQuery(eval.query, eval.timing.start);
    // A message of the parser has a position, which pinning moves.
    if (!pinned || !Query::Parse(eval.query, eval.timing).ok()) return "";
    const int64_t at = ToUnixMillis(eval.timing.start);
    const int64_t far = at == 0 ? 1000 : 10 * at;
    for (const int64_t other : {-far, int64_t{0}, at / 5, at, far}) {
      fault = FaultAt(eval, *pinned, Timing::At(FromUnixMillis(other)));
      if (!fault.empty()) return absl::StrCat(fault, "  as ", *pinned, " at ", other, " ms\n");
    }
    return "";
  }

  std::string FaultAt(const Eval& eval, const std::string& query, const Timing& timing) {
    const absl::StatusOr<Answer> answer = Ask(query, timing);
    if (eval.failure) {
      // The refusal of a feature is not the failure that a case of that feature means.
      if (!answer.ok() && !absl::IsUnimplemented(answer.status()) &&
          eval.failure->Matches(MessageOf(answer.status()))) {
        return "";
      }
      return absl::StrCat("  expected an error: ", eval.failure->text,
                          "\n  actual: ", answer.status().ToString(), "\n");
    }
    if (!answer.ok()) return absl::StrCat("  unexpected: ", answer.status().ToString(), "\n");
    std::string fault = FaultOfValues(eval, timing, *answer) + FaultOfAnnotations(eval, *answer);
    const bool has_steps = answer->type == ValueType::kScalar || answer->type == ValueType::kVector;
    if (!fault.empty() || !has_steps) return fault;
    fault = FaultAsMiddleStep(eval, query, timing.start, answer->type);
    return fault.empty() ? "" : fault + "  as the middle step of a range query\n";
  }

  std::string FaultAsMiddleStep(const Eval& eval, const std::string& query, Time time,
                                ValueType type) {
    static const RE2 kOfTheRange(R"((?:start|end|range|step)\(\))");
    if (RE2::PartialMatch(query, kOfTheRange)) return "";
    const std::chrono::minutes step(1);
    const absl::StatusOr<Answer> range = Ask(query, {time - step, time + step, step});
    if (!range.ok()) return absl::StrCat("  unexpected: ", range.status().ToString(), "\n");
    // A range query does not keep the order of `sort`.
    if (eval.ordered) return "";
    return FaultOfValues(eval, Timing::At(time), StepOf(*range, time, type));
  }

  // For a case that has failed. Empty unless it needs what Prometheus has only behind a flag.
  std::string ReasonToLeaveOut(const Eval& eval) {
    const absl::StatusOr<Query> query = Query::Parse(eval.query, eval.timing);
    if (!query.ok()) return absl::IsUnimplemented(query.status()) ? MessageOf(query.status()) : "";
    const absl::StatusOr<Answer> answer = query->Evaluate(source_);
    if (answer.ok() && NeedsStartTimes(eval, *answer))
      return "needs the feature use-start-timestamps";
    if (NeedsDelayedNameRemoval(eval, answer.status())) {
      return "needs the feature promql-delayed-name-removal";
    }
    return "";
  }

  // Prometheus runs its scripts with that feature, and two files have cases that show it.
  bool NeedsDelayedNameRemoval(const Eval& eval, const absl::Status& status) const {
    // These match by a type that `+` has dropped.
    static const RE2 kMatchesAfterSum(R"(\+ 1\) (?:and|or) \w+\{)");
    if (name_ == "type_and_unit.test") return RE2::PartialMatch(eval.query, kMatchesAfterSum);
    // These read a name that rate has dropped, or keep two rates apart by their names.
    return name_ == "name_label_dropping.test" && absl::StrContains(eval.query, "rate(") &&
           (absl::StrContains(eval.query, "__name__") ||
            absl::StrContains(status.message(), "same labelset"));
  }

  // Whether the series with start times are the only ones that are wrong.
  bool NeedsStartTimes(Eval eval, Answer answer) const {
    static const RE2 kUsesThem(R"(\b(?:rate|irate|increase|resets)\()");
    const auto has_start_times = [&](const auto& series) {
      return std::ranges::any_of(with_start_times_, [&](const Labels& labels) {
        return labels.With({kNameLabel}) == series.labels;
      });
    };
    return RE2::PartialMatch(eval.query, kUsesThem) &&
           std::erase_if(eval.series, has_start_times) +
                   std::erase_if(answer.series, has_start_times) >
               0 &&
           FaultOfValues(eval, eval.timing, answer).empty();
  }

  std::string_view name_;
  MemorySource source_;
  std::vector<Labels> with_start_times_;
  std::vector<Outcome> outcomes_;
};

}  // namespace

absl::StatusOr<std::vector<Outcome>> RunScript(std::string_view text, std::string_view name) {
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Command> commands, ParseScript(text));
  Runner runner(name);
  for (const Command& command : commands) std::visit(runner, command);
  return runner.outcomes();
}

}  // namespace gapless::promql::script
