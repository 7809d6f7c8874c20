#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "child-svc/input/text_line.h"
#include "common/model/histogram.h"

// Decodes single messages of protos/prometheus/metrics.proto. Results point into the bytes, and
// damaged bytes raise protozero::exception.
namespace gapless::child::exposed {

struct Family {
  std::string_view name;
  std::string_view help;
  std::optional<MetricType> type;  // Absent for one that the format does not have.
  std::vector<std::string_view> metrics;

  // Each of these keeps its memory from one message to the next.
  void Read(std::string_view bytes);
};

struct Metric {
  std::vector<std::string_view> labels;  // For LabelIn. At most one more than kMaxLabels.
  std::string_view value;                // The message for the family's type.
  std::optional<Time> time;

  void Read(std::string_view bytes, MetricType type);
};

Label LabelIn(std::string_view bytes);
absl::StatusOr<ExemplarReading> ExemplarIn(std::string_view bytes);

// A counter, a gauge or an untyped value.
struct Scalar {
  uint64_t bits = 0;
  std::optional<std::string_view> exemplar;

  static Scalar In(std::string_view bytes);
};

// A histogram or a summary.
struct Distribution {
  // A bucket or a quantile.
  struct Level {
    double bound = 0;
    double value = 0;
    std::optional<std::string_view> exemplar;
  };

  double count = 0;
  double sum = 0;
  std::vector<Level> levels;
  std::optional<Histogram> native;  // Its buckets are not checked.
  std::vector<std::string_view> native_exemplars;

  static Distribution InSummary(std::string_view bytes);
  static Distribution InHistogram(std::string_view bytes);
};

}  // namespace gapless::child::exposed
