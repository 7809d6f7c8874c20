#include "common/promql/syntax/durations.h"

#include <algorithm>
#include <cmath>

#include "common/base/status.h"
#include "common/promql/number_text.h"
#include "common/promql/operators/arithmetic.h"
#include "common/promql/syntax/words.h"
#include "common/promql/window.h"

namespace gapless::promql {
namespace {

// About 292 years, as in Prometheus.
constexpr double kMaxDurationSeconds = 0x1p63 / 1e9;
// Far from any sample, and yet no sum of times can overflow.
constexpr double kMaxTimeMillis = 0x1p56;

absl::Status TakeEmptyList(QueryText& text) {
  GAPLESS_RETURN_IF_ERROR(Expect(text, "("));
  return Expect(text, ")");
}

// 0 if there is none.
int TakeSign(QueryText& text) { return text.Take("-") ? -1 : static_cast<int>(text.Take("+")); }

// Its results are in seconds.
class DurationParser {
 public:
  DurationParser(QueryText& text, const Timing& timing) : text_(text), timing_(timing) {}

  absl::StatusOr<double> TakeSum(int precedence = 0) {
    GAPLESS_RETURN_IF_ERROR(CheckDepth(++depth_));
    const int sign = TakeSign(text_);
    GAPLESS_ASSIGN_OR_RETURN(double value, sign != 0 ? TakeSum(kPowerPrecedence) : TakeTerm());
    if (sign < 0) value = -value;
    while (const OperatorWord* word = TakeOperator(text_, precedence)) {
      if (!IsArithmetic(word->op) || word->op == Operator::kAtan2) {
        return absl::InvalidArgumentError(
            absl::StrCat("a duration cannot have the operator ", ToAbsl(word->text)));
      }
      GAPLESS_ASSIGN_OR_RETURN(const double right, TakeSum(word->right_precedence()));
      if (right == 0 && (word->op == Operator::kDivide || word->op == Operator::kModulo)) {
        return absl::InvalidArgumentError(word->op == Operator::kDivide ? "division by zero"
                                                                        : "modulo by zero");
      }
      value = Calculate(word->op, value, right);
    }
    --depth_;
    return value;
  }

  absl::StatusOr<double> TakeTerm() {
    if (text_.Take("(")) return TakeSumBefore(")");
    if (const bool is_step = TakeKeyword(text_, "step"); is_step || TakeKeyword(text_, "range")) {
      GAPLESS_RETURN_IF_ERROR(TakeEmptyList(text_));
      return ToSeconds(is_step ? timing_.step : timing_.end - timing_.start);
    }
    if (const bool is_min = TakeKeyword(text_, "min_of"); is_min || TakeKeyword(text_, "max_of")) {
      GAPLESS_RETURN_IF_ERROR(Expect(text_, "("));
      GAPLESS_ASSIGN_OR_RETURN(const double first, TakeSumBefore(","));
      GAPLESS_ASSIGN_OR_RETURN(const double second, TakeSumBefore(")"));
      if (std::isnan(second)) return second;
      return is_min ? std::min(first, second) : std::max(first, second);
    }
    return TakeNumber(text_);
  }

 private:
  absl::StatusOr<double> TakeSumBefore(std::string_view end) {
    GAPLESS_ASSIGN_OR_RETURN(const double value, TakeSum());
    GAPLESS_RETURN_IF_ERROR(Expect(text_, end));
    return value;
  }

  QueryText& text_;
  const Timing& timing_;
  size_t depth_ = 0;
};

absl::StatusOr<Millis> ToDuration(double seconds) {
  if (!std::isfinite(seconds)) return absl::InvalidArgumentError("duration is NaN or infinite");
  if (std::abs(seconds) > kMaxDurationSeconds) {
    return absl::InvalidArgumentError("duration is out of range");
  }
  // What is less than a millisecond is cut off, but 1.001 is not a hair below 1001 ms.
  return Millis(std::llround(seconds * 1e6) / 1000);
}

}  // namespace

absl::StatusOr<Millis> TakeLength(QueryText& text, const Timing& timing) {
  GAPLESS_ASSIGN_OR_RETURN(const double seconds, DurationParser(text, timing).TakeSum());
  GAPLESS_ASSIGN_OR_RETURN(const Millis length, ToDuration(seconds));
  if (length <= Millis(0)) return absl::InvalidArgumentError("duration must be greater than 0");
  return length;
}

absl::StatusOr<Millis> TakeOffset(QueryText& text, const Timing& timing) {
  const int sign = TakeSign(text);
  GAPLESS_ASSIGN_OR_RETURN(const double seconds, DurationParser(text, timing).TakeTerm());
  return ToDuration(sign < 0 ? -seconds : seconds);
}

absl::StatusOr<Time> TakeTime(QueryText& text, const Timing& timing) {
  if (const bool is_start = TakeKeyword(text, "start"); is_start || TakeKeyword(text, "end")) {
    GAPLESS_RETURN_IF_ERROR(TakeEmptyList(text));
    return is_start ? timing.start : timing.end;
  }
  const int sign = TakeSign(text);
  GAPLESS_ASSIGN_OR_RETURN(const double seconds, TakeNumber(text));
  if (!(seconds < 0x1p63)) {
    return absl::InvalidArgumentError("timestamp out of bounds for @ modifier: " +
                                      ShortText(seconds));
  }
  const int64_t millis = std::llround(std::min(seconds * 1000, kMaxTimeMillis));
  return FromUnixMillis(sign < 0 ? -millis : millis);
}

}  // namespace gapless::promql
