#include "tests/support/promql/script.h"

#include <re2/re2.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "tests/support/promql/custom_buckets.h"

namespace gapless::promql::script {
namespace {

absl::Status NotUnderstood(std::string_view text) {
  return absl::InvalidArgumentError("cannot read " + Quoted(text));
}

absl::StatusOr<Millis> DurationIn(const std::string& text) {
  const std::optional<Millis> duration = ParseDuration(text);
  if (!duration) return NotUnderstood(text);
  return *duration;
}

absl::StatusOr<Timing> TimingIn(const std::string& from, const std::string& to,
                                const std::string& step) {
  GAPLESS_ASSIGN_OR_RETURN(const Millis start, DurationIn(from));
  GAPLESS_ASSIGN_OR_RETURN(const Millis end, DurationIn(to));
  GAPLESS_ASSIGN_OR_RETURN(const Millis interval, DurationIn(step));
  return Timing{Time(start), Time(end), interval};
}

// `kind` is the word after `expect`, or after `eval_` in the older syntax.
absl::Status Expect(Eval& eval, const std::string& kind, Pattern pattern) {
  if (pattern.is_regex && !RE2(pattern.text, RE2::Quiet).ok()) return NotUnderstood(pattern.text);
  if (kind == "fail") {
    eval.failure = std::move(pattern);
  } else if (kind == "ordered") {
    eval.ordered = true;
  } else if (kind == "warn" || kind == "info") {
    (kind == "warn" ? eval.warnings : eval.infos).patterns.push_back(std::move(pattern));
  } else if (kind == "no_warn" || kind == "no_info") {
    (kind == "no_warn" ? eval.warnings : eval.infos).none = true;
  } else {
    return NotUnderstood(kind);
  }
  return absl::OkStatus();
}

absl::Status AddToEval(Eval& eval, const std::string& line) {
  static const RE2 kRangeVector(
      R"(expect range vector\s+from\s+(\S+)\s+to\s+(\S+)\s+step\s+(\S+))");
  static const RE2 kString(R"(expect string (["`])(.*)["`])");
  static const RE2 kExpect(R"(expect\s+(\w+)(?:\s+(msg|regex):\s*(.+))?)");
  static const RE2 kOlderFailure(R"(expected_fail_(message|regexp)\s+(.+))");
  if (std::string from, to, step; RE2::FullMatch(line, kRangeVector, &from, &to, &step)) {
    GAPLESS_ASSIGN_OR_RETURN(eval.range_vector, TimingIn(from, to, step));
    // As in Prometheus, whatever time the command names.
    eval.timing = Timing::At(eval.range_vector->end);
  } else if (std::string quote, text; RE2::FullMatch(line, kString, &quote, &text)) {
    eval.text = text;
    if (quote != "`" && !absl::CUnescape(text, &*eval.text)) return NotUnderstood(line);
  } else if (std::string kind, how; RE2::FullMatch(line, kExpect, &kind, &how, &text)) {
    return Expect(eval, kind, {text, how != "msg"});
  } else if (RE2::FullMatch(line, kOlderFailure, &how, &text)) {
    return Expect(eval, "fail", {text, how == "regexp"});
  } else if (const std::optional<double> number = NumberIn(line)) {
    eval.scalar = number;
  } else {
    GAPLESS_ASSIGN_OR_RETURN(eval.series.emplace_back(), ParseSeriesLine(line));
  }
  return absl::OkStatus();
}

class ScriptReader {
 public:
  explicit ScriptReader(std::string_view text) {
    for (absl::string_view line : absl::StrSplit(ToAbsl(text), '\n')) {
      line = absl::StripAsciiWhitespace(line);
      lines_.emplace_back(ToStd(line).starts_with('#') ? "" : line);
    }
  }

  absl::StatusOr<std::vector<Command>> Read() {
    std::vector<Command> commands;
    while (taken_ < lines_.size()) {
      const std::string& line = lines_[taken_++];
      if (line.empty()) continue;
      absl::StatusOr<Command> command = ReadCommand(line);
      if (!command.ok()) {
        return absl::InvalidArgumentError(absl::StrCat(taken_, ": ", command.status().message()));
      }
      commands.push_back(*std::move(command));
    }
    return commands;
  }

 private:
  // A blank line or a comment ends a command.
  bool Continues() const { return taken_ < lines_.size() && !lines_[taken_].empty(); }

  absl::StatusOr<Command> ReadCommand(const std::string& line) {
    static const RE2 kLoad(R"(load(_with_nhcb)?\s+(\S+))");
    static const RE2 kInstant(R"(eval(?:_(\w+))?\s+instant\s+at\s+(\S+)\s+(.+))");
    static const RE2 kRange(
        R"(eval(?:_(\w+))?\s+range\s+from\s+(\S+)\s+to\s+(\S+)\s+step\s+(\S+)\s+(.+))");
    if (line == "clear") return Clear{};
    if (std::string nhcb, interval; RE2::FullMatch(line, kLoad, &nhcb, &interval)) {
      return ReadLoad(interval, !nhcb.empty());
    }
    Eval eval{.line = taken_};
    std::string kind;
    if (std::string at; RE2::FullMatch(line, kInstant, &kind, &at, &eval.query)) {
      GAPLESS_ASSIGN_OR_RETURN(eval.timing, TimingIn(at, at, "0"));
    } else if (std::string from, to, step;
               RE2::FullMatch(line, kRange, &kind, &from, &to, &step, &eval.query)) {
      GAPLESS_ASSIGN_OR_RETURN(eval.timing, TimingIn(from, to, step));
    } else {
      return NotUnderstood(line);
    }
    if (!kind.empty()) GAPLESS_RETURN_IF_ERROR(Expect(eval, kind, {}));
    while (Continues() && !eval.scalar) GAPLESS_RETURN_IF_ERROR(AddToEval(eval, lines_[taken_++]));
    return eval;
  }

  absl::StatusOr<Command> ReadLoad(const std::string& interval, bool with_custom_buckets) {
    static const RE2 kStartTimes(R"((\S+)@st\s.*)");
    Load load;
    GAPLESS_ASSIGN_OR_RETURN(load.interval, DurationIn(interval));
    while (Continues()) {
      const std::string& line = lines_[taken_++];
      if (std::string series; RE2::FullMatch(line, kStartTimes, &series)) {
        GAPLESS_ASSIGN_OR_RETURN(const SeriesLine named, ParseSeriesLine(series));
        load.with_start_times.push_back(named.labels);
        continue;
      }
      GAPLESS_ASSIGN_OR_RETURN(SeriesLine series, ParseSeriesLine(line));
      // Of two lines for one series, Prometheus takes the last.
      std::erase_if(load.series, [&](const auto& other) { return other.labels == series.labels; });
      load.series.push_back(std::move(series));
    }
    if (with_custom_buckets) {
      for (SeriesLine& series : WithCustomBuckets(load.series)) {
        load.series.push_back(std::move(series));
      }
    }
    return load;
  }

  std::vector<std::string> lines_;
  size_t taken_ = 0;
};

}  // namespace

bool Pattern::Matches(const std::string& message) const {
  return is_regex ? RE2::PartialMatch(message, text) : message == text;
}

absl::StatusOr<std::vector<Command>> ParseScript(std::string_view text) {
  return ScriptReader(text).Read();
}

}  // namespace gapless::promql::script
