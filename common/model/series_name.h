#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/interned_string.h"
#include "common/model/labels.h"
#include "common/model/payloads.h"

namespace gapless {

inline constexpr std::string_view kNameLabel = "__name__";
inline constexpr std::string_view kJobLabel = "job";
inline constexpr std::string_view kInstanceLabel = "instance";
inline constexpr std::string_view kChildLabel = "child";
// The one label of a series whose own have been erased. No input may have it.
inline constexpr std::string_view kErasedLabel = "__gapless_erased__";
// Sets a series of histograms or exemplars apart from the floats with the same labels. No input may
// have it, and no output shows it.
inline constexpr std::string_view kKindLabel = "__gapless_kind__";

// Whether a label is one of the three that identify a chart. The other labels of a series identify
// its dimension within the chart.
constexpr bool NamesChart(std::string_view label) {
  return label == kNameLabel || label == kJobLabel || label == kInstanceLabel;
}

// A new name for a label of the input that collides with one that the child sets. Like Prometheus,
// this puts "exported_" before `name` until none of `labels` has that name.
std::string FreeExportedName(std::string_view name, std::span<const Label> labels);

inline constexpr size_t kMaxHelpBytes = size_t{4} * 1024;
inline constexpr size_t kMaxNodeNameBytes = 253;

// The numbers are stored and sent, so they must not change.
enum class MetricType : uint8_t {
  kUnknown = 0,
  kCounter = 1,
  kGauge = 2,
  kHistogram = 3,
  kGaugeHistogram = 4,
  kSummary = 5,
  kInfo = 6,
  kStateSet = 7,
};

// What the series with these labels holds.
ValueKind KindOf(const Labels& dimension);
// The labels of the series of that kind which goes with this one.
Labels WithKind(const Labels& dimension, ValueKind kind);

struct Metadata {
  MetricType type = MetricType::kUnknown;
  InternedString help;  // Valid UTF-8 of at most kMaxHelpBytes.

  friend bool operator==(const Metadata&, const Metadata&) = default;
};

// Cuts `help` to at most kMaxHelpBytes, without splitting a UTF-8 character.
std::string_view CutHelp(std::string_view help);

// A series' labels, split into those that name its chart and those that name its dimension.
struct SeriesName {
  Labels chart;  // __name__, job and instance.
  Labels dimension;

  // Splits `labels`, which must have __name__, and reorders them on the way. `child` is the name
  // of the child that takes the series in: a `child` label with that value is dropped, and one
  // with another value becomes `exported_child`.
  static absl::StatusOr<SeriesName> From(std::span<Label> labels, std::string_view child);

  // The series that holds this one's histograms, its exemplars or its floats.
  SeriesName As(ValueKind kind) const { return {chart, WithKind(dimension, kind)}; }

  friend auto operator<=>(const SeriesName&, const SeriesName&) = default;

  template <typename H>
  friend H AbslHashValue(H state, const SeriesName& name) {
    return H::combine(std::move(state), name.chart, name.dimension);
  }
};

// A series' labels as reads and forwarding show them: with the `child` label, without the
// kind, and sorted by name. They point into the arguments.
std::vector<Label> OutgoingLabels(const Labels& chart, const Labels& dimension,
                                  std::string_view child);

// Labels from a peer have not passed through SeriesName::From here. These check that each label is
// on the right side of the split.
absl::Status CheckChartLabels(const Labels& labels);
absl::Status CheckDimensionLabels(const Labels& labels);

// Checks the name of a child or a parent.
absl::Status CheckNodeName(std::string_view name);

}  // namespace gapless
