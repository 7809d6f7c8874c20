#include "child-svc/scrape/protobuf_messages.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "child-svc/input/proto_fields.h"
#include "common/base/status.h"
#include "common/model/sample.h"

namespace gapless::child::exposed {
namespace {

using protozero::pbf_reader;

uint32_t ValueFieldOf(MetricType type) {
  switch (type) {
    case MetricType::kGauge:
      return 2;
    case MetricType::kCounter:
      return 3;
    case MetricType::kSummary:
      return 4;
    case MetricType::kUnknown:
      return 5;
    default:
      return 7;
  }
}

Time TimeIn(pbf_reader timestamp) {
  int64_t seconds = 0;
  int64_t nanos = 0;
  while (timestamp.next()) {
    if (timestamp.tag_and_type() == Varint(1)) {
      // Whatever is cut off here, the store would refuse.
      seconds = std::clamp<int64_t>(timestamp.get_int64(), -1, ToUnixMillis(kAllTime.before));
    } else if (timestamp.tag_and_type() == Varint(2)) {
      nanos = timestamp.get_int32();
    } else {
      timestamp.skip();
    }
  }
  return FromUnixMillis(seconds * 1000 + nanos / 1'000'000);
}

Distribution::Level QuantileIn(pbf_reader quantile) {
  Distribution::Level level;
  while (quantile.next()) {
    if (quantile.tag_and_type() == Fixed64(1)) {
      level.bound = quantile.get_double();
    } else if (quantile.tag_and_type() == Fixed64(2)) {
      level.value = quantile.get_double();
    } else {
      quantile.skip();
    }
  }
  return level;
}

Distribution::Level BucketIn(pbf_reader bucket) {
  Distribution::Level level;
  uint64_t whole = 0;
  while (bucket.next()) {
    switch (bucket.tag_and_type()) {
      case Varint(1):
        whole = bucket.get_uint64();
        break;
      case Fixed64(2):
        level.bound = bucket.get_double();
        break;
      case Bytes(3):
        level.exemplar = TakeBytes(bucket);
        break;
      case Fixed64(4):
        level.value = bucket.get_double();
        break;
      default:
        bucket.skip();
    }
  }
  if (level.value == 0) level.value = static_cast<double>(whole);
  return level;
}

// The three fields from `first` on: spans, whole steps and float counts. Lists may come packed.
Buckets SideIn(pbf_reader histogram, uint32_t first, bool is_float) {
  Buckets side;
  const uint32_t counts = first + (is_float ? 2 : 1);
  while (histogram.next()) {
    const uint32_t field = histogram.tag_and_type();
    if (field == Bytes(first)) {
      side.spans.push_back(ReadBucketSpan(histogram.get_message()));
    } else if (field == (is_float ? Fixed64(counts) : Varint(counts))) {
      side.counts.push_back(is_float ? histogram.get_fixed64()
                                     : static_cast<uint64_t>(histogram.get_sint64()));
    } else if (field == Bytes(counts) && is_float) {
      for (const uint64_t bits : histogram.get_packed_fixed64()) side.counts.push_back(bits);
    } else if (field == Bytes(counts)) {
      for (const int64_t step : histogram.get_packed_sint64()) side.counts.push_back(step);
    } else {
      histogram.skip();
    }
  }
  if (!is_float) std::partial_sum(side.counts.begin(), side.counts.end(), side.counts.begin());
  return side;
}

}  // namespace

void Family::Read(std::string_view bytes) {
  constexpr std::array kTypes{MetricType::kCounter,   MetricType::kGauge,
                              MetricType::kSummary,   MetricType::kUnknown,
                              MetricType::kHistogram, MetricType::kGaugeHistogram};
  name = help = {};
  metrics.clear();
  uint64_t number = 0;
  for (pbf_reader family = ReaderOf(bytes); family.next();) {
    switch (family.tag_and_type()) {
      case Bytes(1):
        name = TakeBytes(family);
        break;
      case Bytes(2):
        help = TakeBytes(family);
        break;
      case Varint(3):
        number = family.get_uint64();
        break;
      case Bytes(4):
        metrics.push_back(TakeBytes(family));
        break;
      default:
        family.skip();
    }
  }
  type = number < kTypes.size() ? std::optional(kTypes.at(number)) : std::nullopt;
}

void Metric::Read(std::string_view bytes, MetricType type) {
  labels.clear();
  value = {};
  int64_t millis = 0;
  for (pbf_reader metric = ReaderOf(bytes); metric.next();) {
    if (metric.tag_and_type() == Bytes(1) && labels.size() <= kMaxLabels) {
      labels.push_back(TakeBytes(metric));
    } else if (metric.tag_and_type() == Bytes(ValueFieldOf(type))) {
      value = TakeBytes(metric);
    } else if (metric.tag_and_type() == Varint(6)) {
      millis = metric.get_int64();
    } else {
      metric.skip();
    }
  }
  time = millis == 0 ? std::nullopt : std::optional(FromUnixMillis(millis));
}

Label LabelIn(std::string_view bytes) { return ReadLabel(ReaderOf(bytes)); }

absl::StatusOr<ExemplarReading> ExemplarIn(std::string_view bytes) {
  ExemplarReading reading;
  std::vector<Label> labels;
  for (pbf_reader exemplar = ReaderOf(bytes); exemplar.next();) {
    if (exemplar.tag_and_type() == Bytes(1) && labels.size() <= kMaxLabels) {
      labels.push_back(ReadLabel(exemplar.get_message()));
    } else if (exemplar.tag_and_type() == Fixed64(2)) {
      reading.exemplar.bits = exemplar.get_fixed64();
    } else if (exemplar.tag_and_type() == Bytes(3)) {
      reading.time = TimeIn(exemplar.get_message());
    } else {
      exemplar.skip();
    }
  }
  GAPLESS_ASSIGN_OR_RETURN(reading.exemplar.labels, Labels::From(labels));
  return reading;
}

Scalar Scalar::In(std::string_view bytes) {
  Scalar scalar;
  for (pbf_reader message = ReaderOf(bytes); message.next();) {
    if (message.tag_and_type() == Fixed64(1)) {
      scalar.bits = message.get_fixed64();
    } else if (message.tag_and_type() == Bytes(2)) {
      scalar.exemplar = TakeBytes(message);
    } else {
      message.skip();
    }
  }
  return scalar;
}

Distribution Distribution::InSummary(std::string_view bytes) {
  Distribution read;
  for (pbf_reader summary = ReaderOf(bytes); summary.next();) {
    if (summary.tag_and_type() == Varint(1)) {
      read.count = static_cast<double>(summary.get_uint64());
    } else if (summary.tag_and_type() == Fixed64(2)) {
      read.sum = summary.get_double();
    } else if (summary.tag_and_type() == Bytes(3)) {
      read.levels.push_back(QuantileIn(summary.get_message()));
    } else {
      summary.skip();
    }
  }
  return read;
}

Distribution Distribution::InHistogram(std::string_view bytes) {
  Distribution read;
  Histogram native;
  double float_zero_count = 0;
  bool has_span = false;
  for (pbf_reader histogram = ReaderOf(bytes); histogram.next();) {
    switch (histogram.tag_and_type()) {
      case Varint(1):
        native.count = histogram.get_uint64();
        break;
      case Fixed64(2):
        read.sum = native.sum = histogram.get_double();
        break;
      case Bytes(3):
        read.levels.push_back(BucketIn(histogram.get_message()));
        break;
      case Fixed64(4):
        read.count = histogram.get_double();
        break;
      case Varint(5):
        native.schema = histogram.get_sint32();
        break;
      case Fixed64(6):
        native.zero_threshold = histogram.get_double();
        break;
      case Varint(7):
        native.zero_count = histogram.get_uint64();
        break;
      case Fixed64(8):
        float_zero_count = histogram.get_double();
        break;
      case Bytes(16):
        read.native_exemplars.push_back(TakeBytes(histogram));
        break;
      default:
        has_span |= histogram.tag_and_type() == Bytes(9) || histogram.tag_and_type() == Bytes(12);
        histogram.skip();
    }
  }
  native.is_float = read.count > 0 || float_zero_count > 0;
  if (read.count == 0) read.count = static_cast<double>(native.count);
  if (native.is_float) {
    native.count = ToBits(read.count);
    native.zero_count = ToBits(float_zero_count);
  }
  if (has_span || native.zero_threshold > 0 || native.zero_count != 0) {
    native.negative = SideIn(ReaderOf(bytes), 9, native.is_float);
    native.positive = SideIn(ReaderOf(bytes), 12, native.is_float);
    read.native = std::move(native);
  }
  return read;
}

}  // namespace gapless::child::exposed
