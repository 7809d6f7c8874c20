#include "child-svc/otlp/points.h"

#include <algorithm>
#include <cmath>
#include <protozero/varint.hpp>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "child-svc/input/proto_fields.h"
#include "child-svc/otlp/attributes.h"
#include "common/base/status.h"
#include "common/model/bucket_spans.h"
#include "common/model/write_batch.h"

namespace gapless::child::otlp {
namespace {

constexpr uint64_t kNanosPerMilli = 1'000'000;
// The specification's stand-in for a threshold that is not set.
constexpr double kDefaultZeroThreshold = 1e-128;
// Prometheus refuses an exemplar whose labels have more characters.
constexpr size_t kMaxExemplarCharacters = 128;

absl::Status TooManyBuckets() {
  return absl::InvalidArgumentError(
      absl::StrCat("a point has more buckets or quantiles than the limit of ", kMaxBuckets));
}

Time FromUnixNanos(uint64_t nanos) {
  return FromUnixMillis(static_cast<int64_t>(nanos / kNanosPerMilli));
}

uint64_t BitsOfCount(uint64_t count) { return ToBits(static_cast<double>(count)); }

int32_t Signed32In(std::string_view message, uint32_t number) {
  return protozero::decode_zigzag32(static_cast<uint32_t>(NumberIn(message, Varint(number))));
}

std::optional<uint64_t> SumIn(std::string_view point) {
  std::optional<uint64_t> sum;
  for (ProtoFields field(point); field.Next(Fixed64(5));) sum = field.number();
  return sum;
}

// A point and an exemplar both have an integer as field 6.
std::optional<uint64_t> ValueIn(std::string_view message, uint32_t double_field) {
  std::optional<uint64_t> bits;
  for (ProtoFields field(message); field.Next();) {
    if (field.key() == Fixed64(double_field)) bits = field.number();
    if (field.key() == Fixed64(6)) {
      bits = ToBits(static_cast<double>(static_cast<int64_t>(field.number())));
    }
  }
  return bits;
}

// A repeated field of 64 fixed bits, packed or not.
absl::StatusOr<std::vector<uint64_t>> FixedListIn(std::string_view message, uint32_t number) {
  std::vector<uint64_t> list;
  for (ProtoFields field(message); field.Next();) {
    if (field.key() == Fixed64(number)) list.push_back(field.number());
    std::string_view packed = field.key() == Bytes(number) ? field.bytes() : "";
    if (packed.size() % sizeof(uint64_t) != 0) throw protozero::invalid_length_exception();
    if (list.size() + packed.size() / sizeof(uint64_t) > kMaxBuckets) return TooManyBuckets();
    for (; !packed.empty(); packed.remove_prefix(sizeof(uint64_t))) {
      list.push_back(*protozero::const_fixed_iterator<uint64_t>(packed.begin()));
    }
  }
  return list;
}

bool Rises(const std::vector<Distribution::Step>& steps) {
  return std::ranges::adjacent_find(steps, [](const auto& a, const auto& b) {
           return !(a.place < b.place);
         }) == steps.end();
}

// OTLP numbers a bucket by its lower bound, and Prometheus by its upper one. OTLP also lists the
// empty buckets, which are left out here.
absl::StatusOr<Buckets> SparseBucketsOf(std::string_view message) {
  BucketsBuilder buckets;
  int64_t index = Signed32In(message, 1);
  const auto add = [&](uint64_t count) {
    ++index;
    if (count == 0) return absl::OkStatus();
    if (buckets.size() == kMaxBuckets) return TooManyBuckets();
    if (index >= INT32_MAX) return absl::InvalidArgumentError("a bucket's index is too large");
    buckets.Add(index, count);
    return absl::OkStatus();
  };
  for (ProtoFields field(message); field.Next();) {
    if (field.key() == Varint(2)) GAPLESS_RETURN_IF_ERROR(add(field.number()));
    if (field.key() != Bytes(2)) continue;
    const std::string_view packed = field.bytes();
    for (const char* next = packed.begin(); next != packed.end();) {
      GAPLESS_RETURN_IF_ERROR(add(protozero::decode_varint(&next, packed.end())));
    }
  }
  return std::move(buckets).Finish();
}

// In hex. Empty for an id that is absent, which OTLP also writes as zeros.
absl::StatusOr<std::string> IdIn(std::string_view exemplar, uint32_t number, size_t bytes) {
  const std::string_view id = BytesIn(exemplar, number);
  if (id.find_first_not_of('\0') == std::string_view::npos) return "";
  if (id.size() == bytes) return absl::BytesToHexString(ToAbsl(id));
  return absl::InvalidArgumentError("an exemplar's trace id or span id is malformed");
}

size_t CharactersIn(const Labels& labels) {
  return std::ranges::count_if(labels.packed(),
                               [](char c) { return c != '\xff' && (c & 0xc0) != 0x80; });
}

}  // namespace

absl::StatusOr<Time> TimeOf(std::string_view point) {
  const uint64_t nanos = NumberIn(point, Fixed64(3));
  if (nanos == 0) return absl::InvalidArgumentError("a point has no time");
  if (FromUnixNanos(nanos) >= kLooksLikeSecondsBefore) return FromUnixNanos(nanos);
  return absl::InvalidArgumentError(
      "a point's time is before March 1973; nanoseconds are expected");
}

bool HasNoValue(std::string_view point, const PointLayout& layout) {
  return (NumberIn(point, Varint(layout.flags)) & 1) != 0;
}

absl::StatusOr<uint64_t> NumberOf(std::string_view point) {
  if (const std::optional<uint64_t> bits = ValueIn(point, 4)) return *bits;
  return absl::InvalidArgumentError("a point has no value");
}

absl::StatusOr<Distribution> ClassicHistogramOf(std::string_view point) {
  GAPLESS_ASSIGN_OR_RETURN(std::vector<uint64_t> counts, FixedListIn(point, 6));
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<uint64_t> bounds, FixedListIn(point, 7));
  if (HasNoValue(point, kHistogramPoint) || (counts.empty() && bounds.empty())) {
    counts.resize(bounds.size() + 1);
  }
  if (counts.size() != bounds.size() + 1) {
    return absl::InvalidArgumentError("a histogram needs one count more than it has bounds");
  }
  Distribution result{.count = BitsOfCount(NumberIn(point, Fixed64(4))), .sum = SumIn(point)};
  double below = 0;
  for (size_t i = 0; i < bounds.size(); ++i) {
    below += static_cast<double>(counts[i]);
    result.steps.push_back({FromBits(bounds[i]), ToBits(below)});
  }
  // Some senders spell out the last bound.
  if (!bounds.empty() && result.steps.back().place == HUGE_VAL) result.steps.pop_back();
  result.steps.push_back({HUGE_VAL, result.count});
  if (!Rises(result.steps)) return absl::InvalidArgumentError("a histogram's bounds do not rise");
  return result;
}

absl::StatusOr<Distribution> SummaryOf(std::string_view point) {
  Distribution result{.count = BitsOfCount(NumberIn(point, Fixed64(4))),
                      .sum = SumIn(point).value_or(0)};
  for (ProtoFields field(point); field.Next(Bytes(6));) {
    if (result.steps.size() == kMaxBuckets) return TooManyBuckets();
    const double quantile = FromBits(NumberIn(field.bytes(), Fixed64(1)));
    if (!(quantile >= 0 && quantile <= 1)) {
      return absl::InvalidArgumentError("a quantile is not between 0 and 1");
    }
    result.steps.push_back({quantile, NumberIn(field.bytes(), Fixed64(2))});
  }
  std::ranges::sort(result.steps, {}, &Distribution::Step::place);
  if (!Rises(result.steps)) return absl::InvalidArgumentError("a quantile is repeated");
  return result;
}

absl::StatusOr<Histogram> NativeHistogramOf(std::string_view point) {
  const std::optional<uint64_t> sum = SumIn(point);
  if (!sum) return absl::InvalidArgumentError("an exponential histogram has no sum");
  Histogram histogram{.schema = Signed32In(point, 6),
                      .count = NumberIn(point, Fixed64(4)),
                      .zero_count = NumberIn(point, Fixed64(7)),
                      .sum = FromBits(*sum),
                      .zero_threshold = FromBits(NumberIn(point, Fixed64(14)))};
  if (histogram.schema < kMinSchema) {
    return absl::InvalidArgumentError(
        absl::StrCat("an exponential histogram's scale is below ", kMinSchema));
  }
  if (!(histogram.zero_threshold >= 0)) {
    return absl::InvalidArgumentError("an exponential histogram's zero threshold is negative");
  }
  if (histogram.zero_threshold == 0) histogram.zero_threshold = kDefaultZeroThreshold;
  GAPLESS_ASSIGN_OR_RETURN(histogram.positive, SparseBucketsOf(BytesIn(point, 8)));
  GAPLESS_ASSIGN_OR_RETURN(histogram.negative, SparseBucketsOf(BytesIn(point, 9)));
  GAPLESS_RETURN_IF_ERROR(histogram.Validate());
  if (histogram.schema > kMaxSchema) histogram.ReduceTo(kMaxSchema);
  return histogram;
}

absl::StatusOr<TimedExemplar> ExemplarOf(std::string_view message, Time point_time) {
  const std::optional<uint64_t> bits = ValueIn(message, 3);
  if (!bits) return absl::InvalidArgumentError("an exemplar has no value");
  GAPLESS_ASSIGN_OR_RETURN(const std::string span_id, IdIn(message, 4, 8));
  GAPLESS_ASSIGN_OR_RETURN(const std::string trace_id, IdIn(message, 5, 16));
  const auto with_ids = [&](Labels labels) {
    if (!span_id.empty()) labels = labels.With({"span_id", span_id});
    if (!trace_id.empty()) labels = labels.With({"trace_id", trace_id});
    return labels;
  };
  // The ids lead to the trace, which has the attributes too. So those give way.
  Attributes attributes;
  std::vector<Label> given;
  if (attributes.AddAll(message, 7).ok()) given = attributes.ToLabels();
  Labels labels = with_ids(Labels::From(given).value_or(Labels()));
  if (CharactersIn(labels) > kMaxExemplarCharacters) labels = with_ids({});
  const uint64_t nanos = NumberIn(message, Fixed64(2));
  return TimedExemplar{nanos == 0 ? point_time : FromUnixNanos(nanos), {std::move(labels), *bits}};
}

}  // namespace gapless::child::otlp
