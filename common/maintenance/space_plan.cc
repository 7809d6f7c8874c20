#include "common/maintenance/space_plan.h"

#include <algorithm>
#include <ranges>

#include "common/base/status.h"

namespace gapless::maintenance {
namespace {

constexpr size_t kSampledBlocks = 256;
// A parent that keeps up is a few seconds behind.
constexpr Millis kUsualLag = std::chrono::minutes(1);

uint64_t SizeOf(const store::ReadView& view, const store::ChildStore& child) {
  return child.head().bytes() + child.blocks().EstimateBytes(kAllTime) +
         view.EstimateBytes(store::StateKey::All(store::RecordKind::kPartDefinition, child.id()));
}

// The first number in [low, high) for which `holds` fails, or `high`.
template <typename Predicate>
int64_t FirstFailing(int64_t low, int64_t high, Predicate holds) {
  const auto numbers = std::views::iota(low, high);
  return low + (std::ranges::partition_point(numbers, holds) - numbers.begin());
}

// The time before which about `bytes` of a bucket lie, judged by its first blocks.
absl::StatusOr<Time> CutBucket(const store::ChildStore& child, TimeRange bucket, uint64_t bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto blocks, child.blocks().Peek(bucket, kSampledBlocks));
  double sampled = 0;
  for (const auto& [range, size] : blocks) sampled += static_cast<double>(size);
  const auto total = static_cast<double>(child.blocks().EstimateBytes(bucket));
  const double wanted = sampled * static_cast<double>(bytes) / std::max(total, sampled);
  const auto is_too_early = [&](int64_t millis) {
    double before = 0;
    for (const auto& [range, size] : blocks) {
      const TimeRange cut = range.Intersect({bucket.after, FromUnixMillis(millis)});
      before += static_cast<double>(size) * static_cast<double>(cut.length().count()) /
                static_cast<double>(range.length().count());
    }
    return before < wanted;
  };
  return FromUnixMillis(
      FirstFailing(ToUnixMillis(bucket.first()), ToUnixMillis(bucket.before), is_too_early));
}

}  // namespace

std::vector<EvictionQuota> PlanQuotas(const store::ReadView& view, uint64_t bytes) {
  std::vector<EvictionQuota> quotas;
  for (const auto& [name, child] : view.children()) {
    if (!child.catalog().parts().empty()) quotas.push_back({name, SizeOf(view, child)});
  }
  std::ranges::stable_sort(quotas, std::greater(), &EvictionQuota::bytes);
  uint64_t sum = 0;
  uint64_t share = 0;
  for (size_t payers = 1; payers <= quotas.size(); ++payers) {
    sum += quotas[payers - 1].bytes;
    share = (sum - std::min(sum, bytes)) / payers;
    if (payers < quotas.size() && quotas[payers].bytes <= share) quotas.resize(payers);
  }
  for (EvictionQuota& quota : quotas) quota.bytes -= share;
  return quotas;
}

absl::StatusOr<std::optional<Time>> PlanCut(const store::ChildStore& child, uint64_t bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto first, child.blocks().OldestEnd());
  if (!first) return std::nullopt;
  const TimeRange oldest = store::BucketOf(*first);
  // The newest bucket is always cut by time, since a parent never asks for what lies before a cut.
  const int64_t older_buckets = (child.extent().before - oldest.first()) / store::kBucketLength;
  const int64_t whole = FirstFailing(0, std::max<int64_t>(older_buckets, 0), [&](int64_t n) {
    return child.blocks().EstimateBytes({oldest.after, oldest.before + n * store::kBucketLength}) <=
           bytes;
  });
  if (whole > 0) return oldest.after + whole * store::kBucketLength;
  GAPLESS_ASSIGN_OR_RETURN(const Time cut, CutBucket(child, oldest, bytes));
  return std::min(cut, child.extent().before);
}

std::optional<double> SecondsUntilLoss(const store::ChildStores& children, uint64_t room) {
  double lacked_bytes = 0;
  double bytes_per_second = 0;
  for (const auto& [name, child] : children) {
    const TimeRange extent = child.extent();
    Time needs_after = extent.before;
    for (const auto& [parent, subscriber] : child.state().subscribers) {
      needs_after = std::min(needs_after, subscriber.needs_after);
    }
    const Time oldest = std::max({extent.after, child.state().evicted_until});
    const TimeRange lacked{std::max(needs_after, oldest), extent.before};
    if (lacked.length() <= kUsualLag) continue;

    // The buckets that the parent lacks, or part of, tell how fast data comes.
    const TimeRange judged{std::max(oldest, store::BucketOf(lacked.first()).after), extent.before};
    const uint64_t bytes = child.head().bytes() + child.blocks().EstimateBytes(judged);
    const double rate =
        static_cast<double>(bytes) / std::chrono::duration<double>(judged.length()).count();
    bytes_per_second += rate;
    lacked_bytes += rate * std::chrono::duration<double>(lacked.length()).count();
  }
  if (bytes_per_second == 0) return std::nullopt;
  return std::max(0.0, static_cast<double>(room) - lacked_bytes) / bytes_per_second;
}

}  // namespace gapless::maintenance
