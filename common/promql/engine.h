#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/parallel_for.h"
#include "common/promql/samples.h"
#include "common/promql/source.h"
#include "common/promql/value_type.h"

// PromQL, as Prometheus 3 evaluates it without experimental features.
namespace gapless::promql {

inline constexpr size_t kMaxQueryBytes = size_t{256} * 1024;
// Of the expression's tree, in which `a + b + c` has a depth of 3.
inline constexpr size_t kMaxDepth = 512;
// Of a range query, less one, as in Prometheus.
inline constexpr size_t kMaxRangeSteps = 11000;
inline constexpr size_t kMaxSubquerySteps = 4000000;

// When a query is evaluated. An instant query has a step of 0, and its end is its start.
struct Timing {
  static Timing At(Time time) { return {time, time}; }

  Time start;
  Time end;
  Millis step{0};
  // How old a sample may be, and still be a series' current one.
  Millis lookback = std::chrono::minutes(5);
};

// What a query may use. The functions are called from any thread of `parallel_for`.
struct Resources {
  size_t max_series = 1000000;    // That its selectors choose, together.
  size_t max_samples = 50000000;  // That it holds at once.
  // Is told of each new peak of its memory beforehand, by one thread at a time. It may wait, and
  // an error ends the query.
  std::function<absl::Status(size_t bytes)> reserve;
  // Is asked every few milliseconds, by one thread at a time, and an error ends the query.
  std::function<absl::Status()> check;
  ParallelFor parallel_for = SerialFor;
};

struct Answer {
  struct Series {
    Labels labels;
    Samples samples;  // Not empty.
  };

  // A range query always gives a matrix. A scalar is one series without labels.
  ValueType type{};
  // In order of their labels, unless an instant query sorts them itself.
  std::vector<Series> series;
  std::string text;  // Of a string.
  // PromQL's own annotations, in Prometheus's words.
  std::vector<std::string> warnings;
  std::vector<std::string> infos;
};

struct Expression;

class Query {
 public:
  // Fails with InvalidArgument on a fault of the text or the timing, and with Unimplemented on an
  // experimental feature, which the message names.
  static absl::StatusOr<Query> Parse(std::string_view text, const Timing& timing,
                                     size_t regex_bytes = kMaxRegexMemoryBytes);

  ValueType type() const;
  // In the order of the text.
  std::vector<Selector> selectors() const;

  // Fails with FailedPrecondition on data that the query has no answer for, such as two matches
  // where one is allowed, and with ResourceExhausted past a limit. Other errors are those of
  // `source` and `resources`.
  absl::StatusOr<Answer> Evaluate(Source& source, const Resources& resources = {}) const;

 private:
  Query(std::string_view text, const Timing& timing, std::shared_ptr<const Expression> root)
      : text_(text), timing_(timing), root_(std::move(root)) {}

  std::string text_;
  Timing timing_;
  std::shared_ptr<const Expression> root_;
};

}  // namespace gapless::promql
