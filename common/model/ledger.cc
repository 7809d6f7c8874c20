#include "common/model/ledger.h"

#include <algorithm>

namespace gapless {
namespace {

Want Join(Want a, Want b) { return {std::max(a.revision, b.revision), a.recheck && b.recheck}; }

// Whether the span may still arrive, so that the next answer replaces this reason.
bool IsProvisional(GapReason reason) {
  return reason == GapReason::kBacklogAtSource || reason == GapReason::kSkippedAtSource ||
         reason == GapReason::kSeriesLimit;
}

bool IsLostAtSource(GapReason reason) {
  return StateOf(reason) == GapState::kLost && !IsUnwanted(reason) && reason != GapReason::kDamaged;
}

// The reason for two absent spans that are joined. Lost wins over skipped, and skipped over
// pending, since an answer or Resync clears the milder states and would take a loss with them.
// kExpired never wins, because ListGaps does not show it.
GapReason Graver(GapReason a, GapReason b) {
  if (a == GapReason::kExpired) return b;
  return b == GapReason::kExpired || StateOf(a) > StateOf(b) ? a : b;
}

}  // namespace

// Makes `range` absent for `reason`. The reason that this overwrites may be the only record of a
// loss at the upstream, so such a loss is kept in `doubted_`.
void Ledger::Cover(TimeRange range, GapReason reason) {
  for (const auto& span : absent_.Within(range)) {
    if (IsLostAtSource(span.value)) doubted_.Set(span.range, span.value);
  }
  absent_.Set(range, reason);
}

// Undoes Cover: `range` is no longer absent, except where it is doubted.
void Ledger::Uncover(TimeRange range) {
  absent_.Erase(range);
  for (const auto& doubt : doubted_.Within(range)) absent_.Set(doubt.range, doubt.value);
}

IntervalMap<GapReason> Ledger::Gaps(TimeRange range) const {
  IntervalMap<GapReason> gaps;
  for (const auto& span : absent_.Within(range)) gaps.Set(span.range, span.value);
  for (const auto& span : wanted_.Within(range)) gaps.Set(span.range, GapReason::kBacklog);
  return gaps;
}

Millis Ledger::PendingLength() const {
  Millis length = wanted_.TotalLength();
  for (const auto& [range, reason] : absent_) {
    if (StateOf(reason) != GapState::kPending) continue;
    for (const TimeRange hole : wanted_.Holes(range)) length += hole.length();
  }
  return length;
}

std::optional<Time> Ledger::PendingAfter() const {
  std::optional<Time> after;
  if (!wanted_.empty()) after = wanted_.front().range.after;
  for (const auto& [range, reason] : absent_) {
    if (StateOf(reason) != GapState::kPending) continue;
    return std::min(range.after, after.value_or(range.after));
  }
  return after;
}

void Ledger::Add(TimeRange range, Want want) {
  wanted_.Update(
      range, [&](std::optional<Want> old) { return std::optional(old ? Join(*old, want) : want); });
  for (const auto& span : absent_.Within(range)) {
    if (IsUnwanted(span.value)) wanted_.Erase(span.range);
  }
  Bound();
}

void Ledger::GiveUp(TimeRange range, GapReason reason) {
  for (const auto& span : absent_.Within(range)) {
    if (StateOf(span.value) == GapState::kPending) absent_.Set(span.range, reason);
  }
  // An upstream that has not come to a span yet has not lost it.
  for (const auto& [span, old] : absent_.Within(range)) {
    if (old == GapReason::kSourceChanged && IsOfFormerLife(reason)) wanted_.Erase(span);
  }
  for (const auto& span : wanted_.Within(range)) {
    if (!span.value.recheck) Cover(span.range, reason);
  }
  wanted_.Erase(range);
  Bound();
}

void Ledger::Settle(TimeRange range, Revision revision, const IntervalMap<GapReason>& at_source) {
  for (const auto& [span, want] : wanted_.Within(range)) {
    if (want.revision > revision) continue;
    wanted_.Erase(span);
    if (want.recheck) {
      // What the upstream is yet to fetch may hold news, and it will announce that.
      for (const auto& [pending, reason] : at_source.Within(span)) {
        if (StateOf(reason) == GapState::kPending) Inherit(pending, reason);
      }
      continue;
    }
    absent_.EraseIf(span, IsProvisional);
    for (const auto& absence : absent_.Within(span)) {
      if (absence.value == GapReason::kDamaged) Uncover(absence.range);
    }
    for (const TimeRange whole : at_source.Holes(span)) {
      for (const TimeRange known : doubted_.Holes(whole)) absent_.EraseIf(known, IsLostAtSource);
    }
    for (const auto& absence : at_source.Within(span)) {
      // An earlier reason is kept, since the upstream may now give a milder one for a lost span.
      absent_.Update(absence.range, [&](std::optional<GapReason> old) {
        return std::optional(old.value_or(absence.value));
      });
    }
  }
  Bound();
}

void Ledger::Rewind(const SourceLoss& loss) {
  const auto& [shared, gone, was_announced_since, reason] = loss;
  const TimeRange intact{kAllTime.after, gone.after};
  // The intact span is doubted too, since it may have had late samples that came as live rows. The
  // exception is a change of route to the same child: the new upstream has lost nothing, so its
  // ledger can still be trusted.
  if (reason != GapReason::kSourceChanged) doubted_.Set({kAllTime.after, gone.before}, reason);
  for (const auto& [range, old] : absent_.Within(kAllTime)) {
    // Such a loss may be known only to a parent in between. The child itself would report no gap.
    if (IsOfFormerLife(old)) doubted_.Set(range, old);
    if (IsLostAtSource(old) || old == GapReason::kExpired) continue;
    // A skipped span becomes lost too, since Resync can no longer fetch it.
    absent_.Set(IsProvisional(old) && (was_announced_since || StateOf(old) == GapState::kPending)
                    ? range
                    : range.Intersect(gone),
                reason);
  }
  for (const auto& [range, want] : std::exchange(wanted_, {})) {
    wanted_.Set(range.Intersect(intact), {.recheck = want.recheck});
    if (!want.recheck) absent_.Set(want.revision > shared ? range : range.Intersect(gone), reason);
  }
  for (const auto& span : absent_.Within(intact)) Add(span.range, {});
  Bound();
}

void Ledger::Doubt(TimeRange range) {
  for (const auto& [span, want] : wanted_.Within(range)) {
    if (!want.recheck) Inherit(span, GapReason::kSourceChanged);
  }
  for (const auto& [span, reason] : absent_.Within(range)) {
    if (IsProvisional(reason)) absent_.Set(span, GapReason::kSourceChanged);
    for (const TimeRange hole : doubted_.Holes(span)) doubted_.Set(hole, GapReason::kSourceChanged);
  }
  Bound();
}

void Ledger::Reroute(TimeRange known, TimeRange extent, Time held_after, Revision revision) {
  const IntervalMap<Want> wanted = std::exchange(wanted_, {});
  for (const auto& [range, reason] : absent_.Within(kAllTime)) {
    if (IsOfFormerLife(reason)) doubted_.Set(range, reason);
  }
  Add(known.Intersect(extent).Intersect({held_after, kAllTime.before}), {revision, true});
  IntervalMap<bool> held;
  held.Set(known, true);
  for (const auto& span : absent_) held.Erase(span.range);
  for (const auto& [range, want] : wanted) {
    if (!want.recheck) held.Erase(range);
  }
  for (const TimeRange range : held.Holes(extent)) Add(range, {revision});

  // The new upstream has not heard of these, so no answer would end them.
  for (const TimeRange outside : {TimeRange{kAllTime.after, extent.after},
                                  {std::max(extent.after, extent.before), kAllTime.before}}) {
    for (const auto& [range, reason] : absent_.Within(outside)) {
      if (StateOf(reason) == GapState::kPending) absent_.Set(range, GapReason::kSourceChanged);
    }
    for (const auto& [range, want] : wanted.Within(outside)) {
      if (!want.recheck) Inherit(range, GapReason::kSourceChanged);
    }
  }
  Bound();
}

void Ledger::Mend(TimeRange range, bool ends_doubt) {
  if (ends_doubt) doubted_.Erase(range);
  IntervalMap<GapReason> staying = doubted_;
  for (const auto& [span, reason] : absent_.Within(range)) {
    if (!IsMendable(reason)) staying.Set(span, reason);
  }
  for (const TimeRange mended : staying.Holes(range)) {
    wanted_.Erase(mended);
    absent_.Erase(mended);
  }
  Bound();
}

void Ledger::Inherit(TimeRange range, GapReason reason) {
  for (const TimeRange hole : absent_.Holes(range)) absent_.Set(hole, reason);
  if (IsOfFormerLife(reason)) doubted_.Set(range, reason);
  Bound();
}

void Ledger::ForgetRevisions() {
  for (const auto& [range, want] : std::exchange(wanted_, {})) {
    wanted_.Set(range, {.recheck = want.recheck});
  }
}

void Ledger::RecheckPending() {
  for (const auto& [range, reason] : absent_.Within(kAllTime)) {
    if (reason == GapReason::kBacklogAtSource) Add(range, {.recheck = true});
  }
}

void Ledger::Withhold(TimeRange range) {
  for (const TimeRange hole : absent_.Holes(range)) absent_.Set(hole, GapReason::kSeriesLimit);
  Bound();
}

void Ledger::WantWithheld() {
  // Withhold does not overwrite other reasons, so any absent span may have withheld samples in it.
  for (const auto& span : absent_.Within(kAllTime)) Add(span.range, {});
}

void Ledger::Remove(TimeRange range, GapReason reason) {
  wanted_.Erase(range);
  Cover(range, reason);
  Bound();
}

void Ledger::Unexpire(TimeRange range) {
  for (const auto& span : absent_.Within(range)) {
    if (span.value == GapReason::kExpired) absent_.Set(span.range, GapReason::kTooOld);
  }
  Bound();
}

void Ledger::MarkAbsent(TimeRange range, GapReason reason) {
  const auto before = absent_.Within(range);
  Cover(range, reason);
  // No answer can show that a doubted span is whole again, so it is lost for the doubt's reason.
  for (const auto& doubt : doubted_.Within(range)) absent_.Set(doubt.range, doubt.value);
  for (const auto& span : before) {
    if (IsUnwanted(span.value)) absent_.Set(span.range, span.value);
  }
  Bound();
}

void Ledger::Dismiss(TimeRange range) {
  wanted_.Erase(range);
  absent_.EraseIf(range, [](GapReason reason) { return reason != GapReason::kExpired; });
  doubted_.Erase(range);
  Bound();
}

void Ledger::Close(TimeRange range) {
  absent_.EraseIf(range, IsListedLoss);
  doubted_.Erase(range);
  Bound();
}

void Ledger::Refetch(TimeRange range, Revision seen) {
  const auto lacking = absent_.Within(range);
  for (const auto& [span, reason] : lacking) {
    if (IsUnwanted(reason)) Uncover(span);
  }
  Add(range, {.recheck = true});
  for (const auto& span : lacking) Add(span.range, {seen});
}

void Ledger::Bound() {
  const auto distance = [](const auto& a, const auto& b) { return b.range.after - a.range.before; };
  wanted_.Coarsen(kMaxSpans, distance, Join);
  doubted_.Coarsen(kMaxSpans, distance, [](GapReason a, GapReason /*b*/) { return a; });
  absent_.Coarsen(kMaxSpans, distance, Graver);
}

}  // namespace gapless
