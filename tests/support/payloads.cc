#include "tests/support/payloads.h"

#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/model/exemplar.h"
#include "common/model/sample.h"

namespace gapless {
namespace {

Buckets BucketsOf(const std::map<int32_t, uint64_t>& counts, uint64_t& total) {
  Buckets buckets;
  int32_t next = 0;
  for (const auto& [index, count] : counts) {
    if (buckets.spans.empty() || index != next) buckets.spans.push_back({index - next, 0});
    ++buckets.spans.back().length;
    buckets.counts.push_back(count);
    total += count;
    next = index + 1;
  }
  return buckets;
}

Exemplar ExemplarOf(const std::string& trace, const std::string& note, uint64_t bits) {
  std::array labels{Label{"trace_id", trace}, Label{"note", note}};
  return {Labels::From(labels).value(), bits};
}

}  // namespace

Histogram HistogramOf(const std::map<int32_t, uint64_t>& positive,
                      const std::map<int32_t, uint64_t>& negative) {
  Histogram histogram{.schema = 3};
  histogram.positive = BucketsOf(positive, histogram.count);
  histogram.negative = BucketsOf(negative, histogram.count);
  histogram.sum = static_cast<double>(histogram.count) / 8;
  return histogram;
}

std::string NumberedPayload(ValueKind kind, uint64_t number) {
  if (kind == ValueKind::kExemplar) {
    return PayloadOf(std::array{ExemplarOf(absl::StrCat(absl::Hex(number)), "", ToBits(0.5))});
  }
  return PayloadOf(HistogramOf({{static_cast<int32_t>(number % 5), number % 1000},
                                {7, number >> 32},
                                {8, number & UINT32_MAX}}));
}

std::string RandomPayloads::Next() {
  return kind_ == ValueKind::kExemplar ? NextExemplars() : NextHistogram();
}

std::string RandomPayloads::NextExemplars() {
  std::vector<Exemplar> exemplars(Below(8) == 0 ? 1 + Below(kMaxExemplarsAtOnce) : 1);
  for (Exemplar& exemplar : exemplars) {
    const std::string trace = Below(20) == 0 ? "" : absl::StrCat(absl::Hex(random_()));
    const std::string note = Below(10) == 0 ? "\u00e9" + std::string(Below(900), 'x') : "";
    exemplar = ExemplarOf(
        trace, note, Below(2) == 0 ? random_() : ToBits(static_cast<double>(Below(999)) / 100));
  }
  return PayloadOf(exemplars);
}

std::string RandomPayloads::NextHistogram() {
  if (Below(30) == 0 || positive_.empty()) {
    positive_ = negative_ = {};
    style_ = {.is_float = Below(3) == 0, .schema = static_cast<int32_t>(Below(13)) - 4};
    style_.zero_threshold = std::array{0.0, 0x1p-128, 0.001, -0.0}.at(Below(4));
    if (Below(4) == 0) style_ = {.is_float = style_.is_float, .schema = kCustomBucketsSchema};
    scale_ = std::array{1.0, 1.0, 0.1, 1e300}.at(Below(4));
    gain_bits_ = static_cast<int>(Below(4) == 0 ? Below(50) : Below(6));
  }
  const bool is_custom = style_.schema == kCustomBucketsSchema;
  for (uint64_t steps = Below(30) + (positive_.empty() ? 1 : 0); steps > 0; --steps) {
    auto& side = is_custom || Below(5) != 0 ? positive_ : negative_;
    const auto index = static_cast<int32_t>(Below(12) + Below(12) + Below(12));
    side[is_custom ? index : index - 20] += Below(uint64_t{2} << gain_bits_);
  }
  if (Below(15) == 0 && !positive_.empty()) positive_.begin()->second /= 2;
  if (Below(15) == 0 && !negative_.empty()) negative_.erase(negative_.begin());

  Histogram histogram = HistogramOf(positive_, negative_);
  histogram.reset_hint = static_cast<ResetHint>(Below(10) == 0 ? Below(4) : 0);
  histogram.schema = style_.schema;
  histogram.zero_threshold = style_.zero_threshold;
  if (is_custom) {
    for (int i = 0; i < 34; ++i) histogram.custom_values.push_back(0.005 * i * i - 1);
  } else {
    histogram.count += histogram.zero_count = Below(3);
  }
  if (Below(4) == 0) histogram.sum = FromBits(random_());
  if (Below(20) == 0) {
    histogram.sum = FromBits(kPlainNanBits);
    histogram.count += Below(5);
  }
  histogram.is_float = style_.is_float;
  if (histogram.is_float) {
    const auto convert = [&](uint64_t& count) {
      count = ToBits(static_cast<double>(count) * scale_);
    };
    convert(histogram.count);
    convert(histogram.zero_count);
    for (uint64_t& count : histogram.positive.counts) convert(count);
    for (uint64_t& count : histogram.negative.counts) convert(count);
  }
  GAPLESS_CHECK(histogram.Validate().ok());
  return PayloadOf(histogram);
}

}  // namespace gapless
