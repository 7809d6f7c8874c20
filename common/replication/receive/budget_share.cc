#include "common/replication/receive/budget_share.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

namespace gapless::replication {
namespace {

constexpr double kAllowanceMemorySeconds = 8;
// A sender that the budget holds back still loses some time to its disk and its scheduler.
constexpr double kUsedWhenHeldBack = 0.75;

}  // namespace

// Large batches that come seldom would look like idling. So this repeats the sender's pacing, and
// counts as idle only the time in which the sender was free to send.
void AllowanceMeter::NoteBackfill(size_t bytes, size_t allowed_rate, Instant arrived) {
  using Duration = std::chrono::duration<double>;
  if (allowed_rate == 0) return;
  // A stream that has been at rest begins a new catch-up.
  if (BytesPerSecond(arrived) == 0) *this = {};
  bytes_.Add(static_cast<double>(bytes), arrived);
  const Duration paced(static_cast<double>(bytes) / static_cast<double>(allowed_rate));
  const Duration idle = std::max<Duration>(arrived - paced_until_.value_or(arrived), Duration(0));
  const double kept = std::exp(-(paced + idle).count() / kAllowanceMemorySeconds);
  paced_seconds_ = paced_seconds_ * kept + paced.count();
  idle_seconds_ = idle_seconds_ * kept + idle.count();
  // Batches that waited in a queue arrive together, and must not hide later idling for long.
  const Instant start =
      std::clamp(paced_until_.value_or(arrived), arrived, arrived + std::chrono::seconds(1));
  paced_until_ = start + std::chrono::duration_cast<Instant::duration>(paced);
}

void ForeseeFreedShares(double budget_bytes_per_second, std::span<const BudgetShare> shares) {
  // The bytes of allowance that each held child still needs, and when each of the others ends.
  std::vector<std::pair<double, std::optional<double>*>> held;
  std::vector<double> other_ends{std::numeric_limits<double>::infinity()};
  for (const auto& [seconds_left, bytes_per_second, used] : shares) {
    if (!*seconds_left) continue;  // With no end in sight, it keeps its share.
    if (used >= kUsedWhenHeldBack && bytes_per_second > 0) {
      held.emplace_back(**seconds_left * bytes_per_second / used, seconds_left);
    } else {
      other_ends.push_back(**seconds_left);
    }
  }
  std::ranges::sort(held);
  std::ranges::sort(other_ends);

  double seconds = 0;
  double allowed_to_each = 0;
  auto other_end = other_ends.begin();
  auto next = held.begin();
  for (size_t sharing = shares.size(); next != held.end(); --sharing) {
    const double rate = budget_bytes_per_second / static_cast<double>(sharing);
    const double held_end = seconds + (next->first - allowed_to_each) / rate;
    const double end = std::min(held_end, *other_end);
    allowed_to_each += (end - seconds) * rate;
    seconds = end;
    if (*other_end < held_end) {
      ++other_end;
    } else {
      *(next++)->second = end;
    }
  }
}

}  // namespace gapless::replication
