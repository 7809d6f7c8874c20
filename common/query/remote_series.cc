#include "common/query/remote_series.h"

#include <utility>

#include "common/base/raw.h"
#include "common/model/exemplar.h"
#include "common/model/histogram.h"
#include "prometheus/remote.pb.h"

namespace gapless::query {
namespace {

void PutBuckets(const Buckets& buckets, bool is_float, auto& spans, auto& deltas, auto& counts) {
  for (const auto [offset, length] : buckets.spans) {
    prompb::Histogram::Span& span = *spans.Add();
    span.set_offset(offset);
    span.set_length(length);
  }
  uint64_t last = 0;
  for (const uint64_t count : buckets.counts) {
    is_float ? counts.Add(FromBits(count))
             : deltas.Add(static_cast<int64_t>(count - std::exchange(last, count)));
  }
}

void PutHistogram(const Histogram& histogram, prompb::Histogram& out) {
  if (histogram.is_float) {
    out.set_count_float(FromBits(histogram.count));
    out.set_zero_count_float(FromBits(histogram.zero_count));
  } else {
    out.set_count_int(histogram.count);
    out.set_zero_count_int(histogram.zero_count);
  }
  out.set_sum(histogram.sum);
  out.set_schema(histogram.schema);
  out.set_zero_threshold(histogram.zero_threshold);
  out.set_reset_hint(Raw(histogram.reset_hint));
  PutBuckets(histogram.negative, histogram.is_float, *out.mutable_negative_spans(),
             *out.mutable_negative_deltas(), *out.mutable_negative_counts());
  PutBuckets(histogram.positive, histogram.is_float, *out.mutable_positive_spans(),
             *out.mutable_positive_deltas(), *out.mutable_positive_counts());
  out.mutable_custom_values()->Add(histogram.custom_values.begin(), histogram.custom_values.end());
}

}  // namespace

void PutPoints(ValueKind kind, std::span<const Point> points, const Payloads& payloads,
               prompb::TimeSeries& series) {
  for (const Point point : points) {
    const int64_t time = ToUnixMillis(point.time);
    if (kind == ValueKind::kFloat) {
      prompb::Sample& sample = *series.add_samples();
      sample.set_value(FromBits(point.bits));
      sample.set_timestamp(time);
    } else if (kind == ValueKind::kHistogram) {
      prompb::Histogram& histogram = *series.add_histograms();
      PutHistogram(HistogramIn(payloads.Find(point.bits)), histogram);
      histogram.set_timestamp(time);
    } else {
      for (const auto& [labels, bits] : ExemplarsIn(payloads.Find(point.bits))) {
        prompb::Exemplar& exemplar = *series.add_exemplars();
        for (const Label label : labels) PutLabel(label, exemplar);
        exemplar.set_value(FromBits(bits));
        exemplar.set_timestamp(time);
      }
    }
  }
}

}  // namespace gapless::query
