#include "child-svc/otlp/point_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "child-svc/input/refusals.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace gapless::child::otlp {
namespace {

// A batch goes to the sink when it is full, or its labels and help reach this.
constexpr size_t kBatchLabelBytes = 8 * kMiB;
// An answer names so many causes, and so many metrics for each.
constexpr size_t kMaxNamed = 8;

}  // namespace

void PointWriter::Add(PointNumber number, SeriesName name, const Metadata& metadata, Point sample) {
  const uint32_t index = AddSeries(std::move(name), &metadata);
  batch_.samples.push_back({index, sample});
  points_.push_back(number);
}

void PointWriter::AddHistogram(PointNumber number, const SeriesName& name, const Metadata& metadata,
                               Time time, const Histogram* histogram) {
  SeriesName series = name.As(ValueKind::kHistogram);
  if (histogram == nullptr)
    return Add(number, std::move(series), metadata, {time, kStaleMarkerBits});
  const uint32_t index = AddSeries(std::move(series), &metadata);
  GAPLESS_CHECK(batch_.AddHistogram(index, time, *histogram).ok());
  points_.push_back(number);
}

void PointWriter::AddExemplars(const SeriesName& name, std::span<const TimedExemplar> exemplars) {
  if (exemplars.empty()) return;
  const uint32_t index = AddSeries(name.As(ValueKind::kExemplar), nullptr);
  for (const auto& [time, exemplar] : exemplars) {
    const absl::Status added = batch_.AddExemplar(index, time, exemplar);
    if (!added.ok()) Warn(name.chart.Get(kNameLabel), added);
  }
  points_.resize(batch_.samples.size(), kNoPoint);
}

uint32_t PointWriter::AddSeries(SeriesName name, const Metadata* metadata) {
  if (batch_.IsFull() || batch_bytes_ >= kBatchLabelBytes) Flush();
  batch_bytes_ += sizeof(name) + name.chart.packed().size() + name.dimension.packed().size();
  if (metadata != nullptr && described_.insert(name.chart).second) {
    batch_bytes_ += 2 * name.chart.packed().size() + metadata->help.size();
    batch_.descriptions.push_back({name.chart, *metadata});
  }
  batch_.series.push_back(std::move(name));
  return static_cast<uint32_t>(batch_.series.size() - 1);
}

void PointWriter::Reject(std::string_view metric, const absl::Status& cause) {
  ++rejected_points_;
  Warn(metric, cause);
}

void PointWriter::Warn(std::string_view metric, const absl::Status& cause) {
  ++malformed_;
  auto known = std::ranges::find(causes_, cause, &Cause::status);
  if (known == causes_.end()) {
    if (causes_.size() == kMaxNamed) {
      has_more_causes_ = true;
      return;
    }
    known = causes_.insert(known, {cause});
  }
  if (known->has_more_metrics) return;
  std::string name = Quoted(metric);
  if (std::ranges::count(known->metrics, name) > 0) return;
  known->has_more_metrics = known->metrics.size() == kMaxNamed;
  known->metrics.push_back(known->has_more_metrics ? "and more" : std::move(name));
}

void PointWriter::Flush() {
  if (store_fault_.ok() && !batch_.samples.empty()) {
    const absl::StatusOr<WriteResult> result = sink_.Write(batch_, kOrigin);
    store_fault_ = result.status();
    if (result.ok() && result->total_refused() > 0) CountRefusals(*result);
  }
  batch_ = {};
  points_.clear();
  described_.clear();
  batch_bytes_ = 0;
}

// The store lists only its first refusals. The others are taken to follow the last of those, which
// gives the right count if all points have one sample, or if all samples are refused.
void PointWriter::CountRefusals(const WriteResult& result) {
  refused_samples_ += result.total_refused();
  if (refusals_.empty()) refusals_ = ListRefusals(batch_, result);
  size_t sample = 0;
  for (size_t i = 0; i < result.total_refused(); ++i) {
    sample = i < result.first_refusals.size() ? result.first_refusals[i].sample : sample + 1;
    const PointNumber number = points_.at(sample);
    if (number != kNoPoint && std::exchange(last_refused_, number) != number) ++rejected_points_;
  }
}

absl::StatusOr<PartialSuccess> PointWriter::Finish() {
  Flush();
  GAPLESS_RETURN_IF_ERROR(store_fault_);
  // An export that fails is sent again, so omissions are counted only after success.
  omissions_.Add(kOrigin, Omission::kMalformed, malformed_);
  std::vector<std::string> parts;
  parts.reserve(causes_.size());
  for (const Cause& cause : causes_) {
    parts.push_back(absl::StrCat(absl::StrJoin(cause.metrics, ", "), ": ", cause.status.message()));
  }
  if (has_more_causes_) parts.emplace_back("and more causes");
  if (refused_samples_ > 0) {
    parts.push_back(absl::StrCat(refused_samples_, " samples refused, such as ", refusals_));
  }
  return PartialSuccess{static_cast<int64_t>(rejected_points_), absl::StrJoin(parts, "; ")};
}

}  // namespace gapless::child::otlp
