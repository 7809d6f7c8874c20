#include "common/admin/sample_values.h"

#include <string>
#include <string_view>
#include <vector>

#include "common/model/exemplar.h"
#include "common/model/histogram.h"

namespace gapless::admin {
namespace {

void PutHistogram(const Histogram& histogram, v1::QueryResponse::Histogram& out) {
  const auto put_count = [&](uint64_t count, v1::QueryResponse::Histogram::Count& number) {
    histogram.is_float ? number.set_fractional(FromBits(count)) : number.set_whole(count);
  };
  const auto put_buckets = [&](const Buckets& buckets, auto& list) {
    const std::vector<int64_t> indexes = buckets.Indexes();
    for (size_t i = 0; i < indexes.size(); ++i) {
      v1::QueryResponse::Histogram::Bucket& bucket = *list.Add();
      bucket.set_index(static_cast<int32_t>(indexes[i]));
      put_count(buckets.counts[i], *bucket.mutable_count());
    }
  };
  put_count(histogram.count, *out.mutable_count());
  out.set_sum(histogram.sum);
  out.set_schema(histogram.schema);
  out.set_zero_threshold(histogram.zero_threshold);
  put_count(histogram.zero_count, *out.mutable_zero_count());
  put_buckets(histogram.positive, *out.mutable_positive());
  put_buckets(histogram.negative, *out.mutable_negative());
  out.mutable_custom_values()->Add(histogram.custom_values.begin(), histogram.custom_values.end());
  out.set_reset_hint(static_cast<v1::QueryResponse::Histogram::ResetHint>(histogram.reset_hint));
}

}  // namespace

void PutValue(uint64_t bits, const Payloads& payloads, v1::QueryResponse::Sample& sample) {
  const std::string_view payload = payloads.Find(bits);
  if (payload.empty()) {
    sample.set_value(FromBits(bits));
    sample.set_stale(bits == kStaleMarkerBits);
  } else if (KindIn(payload) == ValueKind::kHistogram) {
    PutHistogram(HistogramIn(payload), *sample.mutable_histogram());
  } else {
    for (const Exemplar& exemplar : ExemplarsIn(payload)) {
      v1::QueryResponse::Exemplar& out = *sample.add_exemplars();
      for (const auto [name, value] : exemplar.labels)
        (*out.mutable_labels())[std::string(name)] = value;
      out.set_value(FromBits(exemplar.bits));
    }
  }
}

}  // namespace gapless::admin
