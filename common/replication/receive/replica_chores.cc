// The edits that a replica makes to many parts at once, and the end of a pass of announcements,
// which waits for them.

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/replication/provenance.h"
#include "common/replication/receive/replica.h"
#include "common/replication/siblings/mending.h"
#include "common/replication/upstream.h"

namespace gapless::replication {

void Replica::AddChore(store::SummaryFilter filter, std::function<void(store::Part&)> edit) {
  store::PartSet parts = child_.catalog().Select(filter);
  if (!parts.empty()) chores_.push_back({std::move(parts), std::move(edit)});
}

absl::Status Replica::Work(Time now, Planner& planner) {
  now_ = now;
  for (size_t done = 0; has_chores(); ++done) {
    if (done == policy_.chore_parts) return absl::OkStatus();
    Chore& chore = chores_.front();
    const PartId id = *chore.parts.begin();
    GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child_.catalog().Find(id));
    if (part != nullptr) chore.edit(*part);
    chore.parts.Remove(id);
    if (chore.parts.empty()) chores_.pop_front();
  }
  if (const auto completion = std::exchange(completion_, std::nullopt)) Complete(*completion);
  if (std::exchange(must_replan_, false)) planner.Start();
  return absl::OkStatus();
}

// An expired span is not listed as a gap. Once a longer retention would keep that time, the span is
// listed as skipped, so that Resync can fetch it.
void Replica::ShowExpiredAboveFloor() {
  const Time lowest = sink_.Expired(child_).lowest();
  const auto show = [this](store::Part& part) {
    const store::Floors floors = sink_.Expired(child_);
    Ledger ledger = part.ledger();
    ledger.Unexpire({floors.Of(part), kAllTime.before});
    if (const auto [series, until] = part.thinning(); series != 0) {
      const Time floor = floors.Of(part, series);
      ledger.MarkAbsent({std::max(floor, part.extent().after), until}, GapReason::kTooOld);
      if (floor < until) child_.SetThinning(part, {series, floor});
    }
    if (ledger != part.ledger()) child_.SetLedger(part, std::move(ledger));
  };
  AddChore([&](const store::Summary& parts) { return parts.removed_until > lowest; }, show);
}

// A sender that drops a part does not say which. So ask again for whatever the sender itself was
// still waiting for, in case it never will have it.
void Replica::RecheckPending() {
  const auto waits = [](const store::Summary& parts) { return parts.waits_for_source; };
  AddChore(waits, [this](store::Part& part) {
    Ledger ledger = part.ledger();
    ledger.RecheckPending();
    if (ledger != part.ledger()) child_.SetLedger(part, std::move(ledger));
  });
}

// A repair may want back some of a part that upstream has not announced, and so does not have.
void Replica::GiveUpIfUnbound(store::Part& part) {
  if (part.binding() || !part.ledger().PendingAfter()) return;
  EditLedger(part, part.extent(),
             [&](Ledger& ledger) { ledger.GiveUp(kAllTime, GapReason::kDamaged); });
  counters_.NoteLoss(now_);
}

void Replica::NoteProgress(const v1::Batch& batch) {
  store::Progress& progress = child_.replica().EditProgress();
  // A subscription begins with nothing held back.
  if (const v1::Deferral& deferral = batch.deferral(); batch.has_deferral() || batch.has_resume()) {
    deferral_ = GapReasonFrom(deferral.reason());
    if (deferral_ && StateOf(*deferral_) != GapState::kPending)
      deferral_ = GapReason::kBacklogAtSource;
    if (deferral_ && deferral.has_after()) {
      progress.deferral = {ClampedTime(deferral.after()), *deferral_};
    } else if (progress.deferral) {
      progress.deferral->reason = deferral_.value_or(GapReason::kBacklog);
    }
  }
  if (batch.has_priority_behind()) must_replan_ |= !std::exchange(has_completed_priority_, true);
  // Series that are held back must be announced again.
  if (gate_.is_withholding()) return progress.pass.reset();
  if (batch.has_priority_behind()) {
    progress.priority_revision = Revision{batch.revision() - batch.priority_behind()};
  }
  if (batch.has_pass() && policy_.marks_passes) {
    const Revision revision{batch.pass().revision()};
    const bool goes_on = progress.pass && progress.pass->revision == revision;
    progress.pass = {revision, PartId{batch.pass().next_part()},
                     goes_on ? progress.pass->newest : newest_};
  }
}

void Replica::BeginCompletion(Revision revision, Revision present) {
  is_behind_ = resumed_pass_ && resumed_pass_->revision == revision && revision < present;
  const Completion completion{revision, is_behind_ ? resumed_pass_->newest : newest_};
  // A later pass takes the place of one that still waits.
  if (std::exchange(completion_, completion)) return;
  const bool wants_withheld =
      !gate_.is_withholding() && !child_.replica().progress().withheld.empty();
  const auto rewind = UpstreamOf(child_).rewind;
  if (!rewind && !wants_withheld && has_completed_) return;
  must_replan_ |= wants_withheld || !has_completed_;
  const auto is_concerned = [&](const store::Summary& parts) {
    return rewind || (wants_withheld && parts.is_pending()) || parts.waits_unbound;
  };
  AddChore(is_concerned, [this, rewind, wants_withheld](store::Part& part) {
    // During a rewind upstream announces every part, so it no longer has one that is still unbound.
    if (rewind && !part.binding() && part.known_until()) Rewind(part, kAllTime.after, *rewind);
    if (wants_withheld && part.ledger().PendingAfter()) {
      child_.EditLedger(part, part.extent(), [](Ledger& ledger) { ledger.WantWithheld(); });
    }
    if (!has_completed_) GiveUpIfUnbound(part);
  });
}

void Replica::Complete(const Completion& completion) {
  if (UpstreamOf(child_).rewind) EditUpstream(child_).rewind.reset();
  has_completed_ = true;
  if (gate_.is_withholding()) return;
  store::Progress& progress = child_.replica().EditProgress();
  if (policy_.may_be_outdated && completion.revision < progress.complete_revision) return;
  // What a stream holds back goes on after a bundle's end.
  if (policy_.may_be_outdated && progress.deferral &&
      progress.deferral->reason != GapReason::kNotInBundle) {
    progress.deferral->after = std::max(progress.deferral->after, completion.newest);
  } else if (!is_behind_) {
    progress.deferral.reset();
  }
  progress.pass.reset();
  progress.withheld = {};
  progress.complete_revision = completion.revision;
  completed_newest_ = completion.newest;
  progress.announced_until = std::min(completion.newest, upstream_known_until_);
  NarrowUncompared(child_);
  SettleSources(child_, sink_.Wanted(child_));
}

}  // namespace gapless::replication
