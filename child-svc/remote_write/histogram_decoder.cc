#include "child-svc/remote_write/histogram_decoder.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "child-svc/input/proto_fields.h"
#include "common/base/raw.h"
#include "common/model/sample.h"

namespace gapless::child {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// Field numbers from protos/prometheus/remote.proto. Each side has its spans, its steps and its
// float counts in a row.
enum HistogramField : uint8_t {
  kWholeCount = 1,
  kFloatCount = 2,
  kSum = 3,
  kSchema = 4,
  kZeroThreshold = 5,
  kWholeZeroCount = 6,
  kFloatZeroCount = 7,
  kNegativeSpans = 8,
  kPositiveSpans = 11,
  kResetHint = 14,
  kTimestamp = 15,
  kCustomValues = 16,
};

// One more than the limit shows that it is passed, and a longer list would only take memory.
template <typename Value>
void AddBounded(Value value, std::vector<Value>& list) {
  if (list.size() <= kMaxBuckets) list.push_back(value);
}

// A repeated number may come packed or one by one.
void ReadDoubles(pbf_reader& field, std::vector<uint64_t>& list) {
  if (field.wire_type() == pbf_wire_type::fixed64) return AddBounded(field.get_fixed64(), list);
  if (field.wire_type() != pbf_wire_type::length_delimited) return field.skip();
  for (const uint64_t bits : field.get_packed_fixed64()) AddBounded(bits, list);
}

void ReadSteps(pbf_reader& field, std::vector<uint64_t>& list) {
  const auto add = [&](int64_t step) { AddBounded(static_cast<uint64_t>(step), list); };
  if (field.wire_type() == pbf_wire_type::varint) return add(field.get_sint64());
  if (field.wire_type() != pbf_wire_type::length_delimited) return field.skip();
  for (const int64_t step : field.get_packed_sint64()) add(step);
}

struct WireSide {
  void Read(pbf_reader& field, uint32_t place) {
    if (place == 1) return ReadSteps(field, steps);
    if (place == 2) return ReadDoubles(field, floats);
    if (field.wire_type() != pbf_wire_type::length_delimited) return field.skip();
    AddBounded(ReadBucketSpan(field.get_message()), spans);
  }
  size_t longest() const { return std::max({spans.size(), steps.size(), floats.size()}); }
  Buckets Finish(bool is_float) && {
    std::partial_sum(steps.begin(), steps.end(), steps.begin());
    return {std::move(spans), std::move(is_float ? floats : steps)};
  }

  std::vector<BucketSpan> spans;
  std::vector<uint64_t> steps;
  std::vector<uint64_t> floats;
};

}  // namespace

absl::StatusOr<Histogram> DecodeHistogram(pbf_reader message, Time& time) {
  Histogram histogram;
  bool has_float_zero_count = false;
  uint32_t hint = 0;
  WireSide negative;
  WireSide positive;
  std::vector<uint64_t> bounds;
  while (message.next()) {
    const uint32_t tag = message.tag();
    const bool is_varint = message.wire_type() == pbf_wire_type::varint;
    const bool is_double = message.wire_type() == pbf_wire_type::fixed64;
    if ((tag == kWholeCount && is_varint) || (tag == kFloatCount && is_double)) {
      histogram.is_float = is_double;
      histogram.count = is_double ? message.get_fixed64() : message.get_uint64();
    } else if ((tag == kWholeZeroCount && is_varint) || (tag == kFloatZeroCount && is_double)) {
      has_float_zero_count = is_double;
      histogram.zero_count = is_double ? message.get_fixed64() : message.get_uint64();
    } else if (tag == kSum && is_double) {
      histogram.sum = message.get_double();
    } else if (tag == kZeroThreshold && is_double) {
      histogram.zero_threshold = message.get_double();
    } else if (tag == kSchema && is_varint) {
      histogram.schema = message.get_sint32();
    } else if (tag == kResetHint && is_varint) {
      hint = message.get_uint32();
    } else if (tag == kTimestamp && is_varint) {
      time = FromUnixMillis(message.get_int64());
    } else if (tag >= kNegativeSpans && tag < kResetHint) {
      (tag < kPositiveSpans ? negative : positive).Read(message, (tag - kNegativeSpans) % 3);
    } else if (tag == kCustomValues) {
      ReadDoubles(message, bounds);
    } else {
      message.skip();
    }
  }
  if (std::max({negative.longest(), positive.longest(), bounds.size()}) > kMaxBuckets) {
    return absl::InvalidArgumentError(
        absl::StrCat("a histogram has more buckets than the limit of ", kMaxBuckets));
  }
  if (has_float_zero_count != histogram.is_float && histogram.zero_count != 0) {
    return absl::InvalidArgumentError("a histogram has both whole and float counts");
  }
  if (hint > Raw(ResetHint::kGauge)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a histogram has the unknown reset hint ", hint));
  }
  histogram.reset_hint = static_cast<ResetHint>(hint);
  histogram.negative = std::move(negative).Finish(histogram.is_float);
  histogram.positive = std::move(positive).Finish(histogram.is_float);
  for (const uint64_t bits : bounds) histogram.custom_values.push_back(FromBits(bits));
  return histogram;
}

}  // namespace gapless::child
