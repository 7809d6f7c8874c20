#include "common/maintenance/space_plan.h"

#include <algorithm>
#include <ranges>

#include "common/base/status.h"
#include "common/store/floors.h"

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

// The time before which about `bytes` lie, among the blocks that start after `after`.
absl::StatusOr<std::optional<Time>> FindCut(const store::ChildStore& child, Time after,
                                            uint64_t bytes) {
  const store::BlockTable& table = child.blocks();
  GAPLESS_ASSIGN_OR_RETURN(const auto glimpse, table.Peek(after + Millis(1), kSampledBlocks));
  if (glimpse.blocks.empty()) return std::nullopt;
  const TimeRange oldest = glimpse.bucket;
  double sampled = 0;
  for (const auto& [range, size] : glimpse.blocks) sampled += static_cast<double>(size);
  const double scale = std::max(static_cast<double>(table.EstimateBytes(oldest)) / sampled, 1.0);
  // The oldest bucket counts by the spans of its first blocks, and each later one as a whole.
  const auto is_too_early = [&](int64_t millis) {
    const Time cut = FromUnixMillis(millis);
    auto before = static_cast<double>(table.EstimateBytes({oldest.before, cut}));
    for (const auto& [range, size] : glimpse.blocks) {
      const std::chrono::duration<double> length = range.Intersect({after, cut}).length();
      before += scale * static_cast<double>(size) * (length / range.length());
    }
    return before < static_cast<double>(bytes);
  };
  const Time first = std::max(after, oldest.after) + Millis(1);
  return FromUnixMillis(FirstFailing(
      ToUnixMillis(first), ToUnixMillis(std::max(first, child.extent().before)), is_too_early));
}

}  // namespace

std::vector<EvictionQuota> PlanQuotas(const store::ReadView& view, uint64_t bytes) {
  std::vector<EvictionQuota> quotas;
  for (const auto& [name, child] : view.children()) {
    if (!child.catalog().empty()) quotas.push_back({name, SizeOf(view, child)});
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

absl::StatusOr<std::optional<store::Cutoff>> PlanCut(const store::ChildStore& child,
                                                     const Retention& retention, uint64_t bytes) {
  if (KeepsLess(retention.usual(), retention.longest()) || !child.catalog().priority().empty()) {
    // Before this time, there is nothing but what is retained.
    const Time usual_floor =
        std::max({ExpiredUntil(child.store_state().retention_time, retention.usual()),
                  child.state().evicted_until, kAllTime.after});
    const store::BlockTable& table = child.blocks();
    const uint64_t retained =
        table.EstimateBytes({kAllTime.after, store::BucketOf(usual_floor + Millis(1)).after});
    GAPLESS_ASSIGN_OR_RETURN(const auto cut, FindCut(child, usual_floor, bytes));
    if (cut && usual_floor < child.extent().before &&
        2 * retained < table.EstimateBytes(kAllTime)) {
      const auto of_series = [retention, name = child.name(), until = *cut](
                                 const store::Part& part, const Labels& /*series*/) {
        const Millis kept = store::RetentionOf(name, retention, part);
        return part.is_priority() || KeepsLess(retention.usual(), kept) ? kAllTime.after : until;
      };
      return store::Cutoff{kAllTime.after, *cut, of_series};
    }
  }
  GAPLESS_ASSIGN_OR_RETURN(const auto cut, FindCut(child, kAllTime.after, bytes));
  return cut ? std::optional(store::Cutoff::At(*cut)) : std::nullopt;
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
