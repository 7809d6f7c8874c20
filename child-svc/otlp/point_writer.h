#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "child-svc/input/filtered_sink.h"
#include "child-svc/otlp/points.h"

namespace gapless::child::otlp {

inline constexpr std::string_view kOrigin = "otlp";

// What an export left out. The rest of it is durable.
struct PartialSuccess {
  int64_t rejected_points = 0;
  std::string message;  // Empty if all is stored. Without a rejected point, it is a warning.
};

// Writes the samples of one export in batches of bounded size, and accounts for what is left out.
class PointWriter {
 public:
  // The data point that a sample comes from, counted from 1.
  using PointNumber = uint32_t;
  static constexpr PointNumber kNoPoint = 0;

  explicit PointWriter(const Intake& intake) : omissions_(intake.omissions), sink_(intake) {}

  void Add(PointNumber number, SeriesName name, const Metadata& metadata, Point sample);
  // The histogram is valid. Without one, this ends the series.
  void AddHistogram(PointNumber number, const SeriesName& name, const Metadata& metadata, Time time,
                    const Histogram* histogram);
  // The exemplars are in order of time.
  void AddExemplars(const SeriesName& name, std::span<const TimedExemplar> exemplars);

  // A point of the metric is left out.
  void Reject(std::string_view metric, const absl::Status& cause);
  // Something of the metric is left out that is no point, such as an exemplar.
  void Warn(std::string_view metric, const absl::Status& cause);

  // Once the store has failed, nothing more is written, and the export must be sent again.
  bool has_failed() const { return !store_fault_.ok(); }
  absl::StatusOr<PartialSuccess> Finish();

 private:
  struct Cause {
    absl::Status status;
    std::vector<std::string> metrics;
    bool has_more_metrics = false;
  };

  uint32_t AddSeries(SeriesName name, const Metadata* metadata);
  void Flush();
  void CountRefusals(const WriteResult& result);

  Omissions& omissions_;
  FilteredSink sink_;
  absl::Status store_fault_;

  WriteBatch batch_;
  std::vector<PointNumber> points_;  // One for each of batch_.samples.
  absl::flat_hash_set<Labels> described_;
  size_t batch_bytes_ = 0;

  std::vector<Cause> causes_;
  bool has_more_causes_ = false;
  size_t malformed_ = 0;
  size_t rejected_points_ = 0;
  // These are about what the store has refused.
  size_t refused_samples_ = 0;
  PointNumber last_refused_ = kNoPoint;
  std::string refusals_;
};

}  // namespace gapless::child::otlp
