#include "child-svc/scrape/histogram_shapes.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <utility>

#include "common/base/status.h"
#include "common/model/bucket_spans.h"
#include "common/model/sample.h"

namespace gapless::child {
namespace {

// No double falls into a bucket this far out, and the distance between any two fits an offset.
constexpr int64_t kMaxBucketIndex = (int64_t{1} << 30) - 1;
constexpr int32_t kFinestReservedSchema = 52;

int32_t FinestSchemaFor(double bucket_factor) {
  if (!(bucket_factor > 1)) return kMaxSchema;
  return static_cast<int32_t>(
      std::clamp<double>(std::floor(-std::log2(std::log2(bucket_factor))), kMinSchema, kMaxSchema));
}

bool IsWholeCount(double count) { return count == std::floor(count) && count < 0x1p63; }

}  // namespace

std::string FormatBound(double bound) {
  if (std::isnan(bound)) return "NaN";
  if (std::isinf(bound)) return bound > 0 ? "+Inf" : "-Inf";
  if (bound == 0) return "0.0";
  const bool is_plain = std::abs(bound) >= 1e-4 && std::abs(bound) < 1e6;
  std::array<char, 32> digits{};
  const std::string text(
      digits.data(),
      std::to_chars(digits.data(), digits.data() + digits.size(), bound,
                    is_plain ? std::chars_format::fixed : std::chars_format::scientific)
          .ptr);
  return text.find_first_of("e.") == std::string::npos ? text + ".0" : text;
}

absl::StatusOr<Buckets> Compacted(const Buckets& buckets, int max_empty) {
  const uint64_t length = CountBuckets(buckets.spans);
  if (length != buckets.counts.size()) {
    return absl::InvalidArgumentError(absl::StrCat("a histogram has ", buckets.counts.size(),
                                                   " buckets, but spans for ", length));
  }
  const std::vector<int64_t> indexes = buckets.Indexes();
  BucketsBuilder compact(max_empty);
  for (size_t i = 0; i < indexes.size(); ++i) {
    if (std::abs(indexes[i]) > kMaxBucketIndex || (i > 0 && indexes[i] <= indexes[i - 1])) {
      return absl::InvalidArgumentError("a histogram has spans that go backwards, or too far");
    }
    if (buckets.counts[i] != 0) compact.Add(indexes[i], buckets.counts[i]);
  }
  return std::move(compact).Finish();
}

absl::Status FitHistogram(const ScrapeJob& job, Histogram& histogram) {
  if (histogram.schema > kFinestReservedSchema) return histogram.Validate();
  const int32_t finest = FinestSchemaFor(job.native_histogram_min_bucket_factor);
  if (histogram.schema > finest) histogram.ReduceTo(finest);
  const uint64_t limit = job.native_histogram_bucket_limit;
  while (limit != 0 &&
         histogram.positive.counts.size() + histogram.negative.counts.size() > limit) {
    if (histogram.schema <= kMinSchema) {
      return absl::OutOfRangeError(
          absl::StrCat("a histogram is past the native_histogram_bucket_limit of ", limit));
    }
    histogram.ReduceTo(histogram.schema - 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<Histogram> ClassicHistogram::ToNative() const {
  std::vector<Bucket> rising = buckets;
  if (std::ranges::any_of(rising, [](const Bucket& bucket) { return std::isnan(bucket.bound); })) {
    return absl::InvalidArgumentError("a histogram has a bucket whose bound is NaN");
  }
  std::ranges::stable_sort(rising, {}, &Bucket::bound);
  rising.erase(std::ranges::unique(rising, {}, &Bucket::bound).begin(), rising.end());
  const double total = count.value_or(rising.empty() ? 0 : rising.back().count);
  if (rising.empty() || rising.back().bound != HUGE_VAL) rising.push_back({HUGE_VAL, total});
  if (rising.back().count != total) {
    return absl::InvalidArgumentError("a histogram's count differs from that of its +Inf bucket");
  }

  Histogram native{.is_float = !std::ranges::all_of(rising, IsWholeCount, &Bucket::count),
                   .schema = kCustomBucketsSchema,
                   .sum = sum};
  const auto bits_of = [&](double number) {
    return native.is_float ? ToBits(number) : static_cast<uint64_t>(number);
  };
  Buckets all{.spans = {{0, static_cast<uint32_t>(rising.size())}}};
  double below = 0;
  for (const auto& [bound, cumulative] : rising) {
    if (!(cumulative >= below)) {
      return absl::InvalidArgumentError("a histogram has a bucket with less than the one below");
    }
    all.counts.push_back(native.is_float ? ToBits(cumulative - below)
                                         : bits_of(cumulative) - bits_of(below));
    below = cumulative;
    if (bound != HUGE_VAL) native.custom_values.push_back(bound);
  }
  native.count = bits_of(total);
  GAPLESS_ASSIGN_OR_RETURN(native.positive, Compacted(all, native.is_float ? 0 : 2));
  return native;
}

}  // namespace gapless::child
