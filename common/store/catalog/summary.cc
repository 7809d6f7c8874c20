#include "common/store/catalog/summary.h"

#include <algorithm>

#include "common/store/catalog/active_series.h"
#include "common/store/format/part_records.h"

namespace gapless::store {
namespace {

void AddLedger(const Ledger& ledger, bool is_bound, Summary& summary) {
  using enum GapReason;
  summary.pending_after = ledger.PendingAfter().value_or(kAllTime.before);
  summary.has_gaps = !ledger.wanted().empty();
  summary.waits_unbound = summary.is_pending() && !is_bound;
  for (const auto& [range, reason] : ledger.absent()) {
    summary.has_gaps |= reason != kExpired;
    summary.waits_for_source |= reason == kBacklogAtSource;
    if (reason == kExpired || reason == kEvicted || reason == kTooOld) {
      summary.removed_until = std::max(summary.removed_until, range.before);
    }
  }
}

}  // namespace

Summary Summary::Of(const Part& part) {
  const bool has_ended = ActiveSeries::EndedOf(part) == part.all_dimensions();
  Summary summary{.last_change = part.last_change(),
                  .extent = part.extent(),
                  .held = part.held(),
                  .first_end = part.extent().before,
                  .active_until = has_ended ? Time() : part.extent().before,
                  .removed_until = part.thinning().until};
  AddLedger(part.ledger(), part.binding().has_value(), summary);
  return summary;
}

Summary Summary::Of(const SavedPartState& saved) {
  Summary summary{.last_change = saved.revision,
                  .extent = saved.extent,
                  .held = saved.sealed,
                  .first_end = saved.extent.before,
                  .active_until = saved.has_ended ? Time() : saved.extent.before,
                  .removed_until = saved.thinning.until};
  AddLedger(saved.ledger, saved.binding.has_value(), summary);
  return summary;
}

void Summary::Add(const Summary& other) {
  last_change = std::max(last_change, other.last_change);
  extent = extent.Hull(other.extent);
  held = held.Hull(other.held);
  first_end = std::min(first_end, other.first_end);
  active_until = std::max(active_until, other.active_until);
  pending_after = std::min(pending_after, other.pending_after);
  removed_until = std::max(removed_until, other.removed_until);
  has_gaps |= other.has_gaps;
  waits_for_source |= other.waits_for_source;
  waits_unbound |= other.waits_unbound;
}

}  // namespace gapless::store
