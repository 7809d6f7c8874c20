// How a replica takes in announcements.

#include <algorithm>

#include "common/base/status.h"
#include "common/replication/receive/binder.h"
#include "common/replication/receive/deleted_gaps.h"
#include "common/replication/receive/replica.h"
#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

// Up to what time a restored part is as it was at the last shared revision. Each run's first write
// to a part leaves a mark in `changes`, so the two histories diverge at the first mark past
// `shared`.
Time IntactUntil(const IntervalMap<Revision>& changes, TimeRange extent, Revision shared) {
  const auto first =
      std::ranges::find_if(changes, [&](const auto& span) { return span.value > shared; });
  const Time until =
      first == changes.end() ? extent.before : std::min(first->range.after, extent.before);
  return until > extent.after && shared > Revision{0} ? until : kAllTime.after;
}

struct Announced {
  TimeRange extent;
  IntervalMap<Revision> changes;
};

absl::StatusOr<Announced> GetAnnounced(const v1::Announcement& announcement) {
  Announced announced;
  GAPLESS_ASSIGN_OR_RETURN(announced.extent, GetSpan(announcement.extent()));
  if (announcement.changes_size() > static_cast<int>(Ledger::kMaxSpans)) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", Ledger::kMaxSpans, " changes"));
  }
  for (const v1::Change& change : announcement.changes()) {
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, GetSpan(change.span()));
    announced.changes.Set(range, Revision{change.revision()});
  }
  return announced;
}

}  // namespace

ApplyResult Replica::Define(const v1::Announcement& announcement, TimeRange extent,
                            const IntervalMap<Revision>& changes, Revision revision) {
  const bool was_withholding = gate_.is_withholding();
  const auto result =
      gate_.Bind(PartId{announcement.part()}, announcement.definition(), extent, now_);
  if (absl::IsInvalidArgument(result.status())) return ApplyResult::PeerFault(result.status());
  GAPLESS_ASSIGN_OR_RETURN(const Bound bound, result);
  if (gate_.is_withholding() && !was_withholding) {
    report_(
        {.is_fault = true, .message = "new series wait at --max-series", .child = child_.name()});
  }
  if (bound.is_new && is_rerouting()) {
    Reroute(*bound.part, extent, announcement, revision);
  } else if (const auto rewind = UpstreamOf(child_).rewind; bound.is_new && rewind) {
    Rewind(*bound.part, IntactUntil(changes, extent, rewind->shared), *rewind);
    WantWhatCameBack(*bound.part, extent);
  } else if (bound.replaces_another) {
    // Upstream has dropped the part and begun it again.
    EditLedger(*bound.part, bound.part->extent(), [&](Ledger& ledger) {
      if (!bound.spoke_for_others)
        DismissDeleted(child_, *bound.part, bound.old_series, kAllTime, ledger);
    });
    Rewind(*bound.part, kAllTime.after, {revision, GapReason::kEvictedAtSource});
  }
  // A store without samples cannot tell which series are left empty, and goes by upstream.
  const auto is_stand_in = [](const std::string& packed) {
    return packed.starts_with(kErasedLabel);
  };
  if (bound.part != nullptr &&
      (policy_.keeps_samples ||
       std::ranges::any_of(announcement.definition().dimensions(), is_stand_in))) {
    EraseIfDeleted(child_, *bound.part, bound.part->bound_series());
  }
  if (!bound.has_grown) return {};
  WantForRetained(*bound.part, bound.old_series);
  if (!child_.replica().progress().withheld.empty()) {
    EditLedger(*bound.part, bound.part->extent(), [](Ledger& ledger) { ledger.WantWithheld(); });
  }
  return {};
}

ApplyResult Replica::ApplyAnnouncement(const v1::Announcement& announcement, Revision revision,
                                       Planner& planner) {
  const absl::StatusOr<Announced> announced = GetAnnounced(announcement);
  if (!announced.ok()) return ApplyResult::PeerFault(announced.status());
  const auto& [extent, changes] = *announced;

  const PartId remote_id{announcement.part()};
  if (announcement.has_definition()) {
    if (auto result = Define(announcement, extent, changes, revision); !result.ok()) return result;
  }
  GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child_.replica().FindByRemoteId(remote_id));
  if (part == nullptr) {
    if (!gate_.Withholds(remote_id)) return ApplyResult::NeedsDefinitions();
    gate_.NoteWithheld(nullptr, extent);
    return {};
  }

  AddWant(*part, extent.Intersect({part->known_until().value_or(extent.after), extent.before}), {});
  for (const auto& [range, changed] : changes.Within(extent)) {
    if (changed > part->known_revision()) AddWant(*part, range, {std::min(changed, revision)});
  }
  child_.replica().SetKnown(
      *part, part->known_until(),
      policy_.may_be_outdated ? std::max(revision, part->known_revision()) : revision);
  if (!extent.empty()) {
    child_.replica().AdvanceKnown(*part, extent.before);
    newest_ = std::max(newest_, extent.before);
  }
  planner.NoteAnnounced(*part, announcement.streaming());
  return {};
}

}  // namespace gapless::replication
