#include "common/replication/siblings/mending.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/base/status.h"
#include "common/replication/receive/binder.h"
#include "common/replication/upstream.h"
#include "common/store/samples/fingerprints.h"

namespace gapless::replication {
namespace {

// Two parents with one retention do not expire a span at quite the same moment.
constexpr Millis kExpirySlack = std::chrono::minutes(10);

ApplyResult FaultOrFailure(const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? ApplyResult::PeerFault(status) : status;
}

ApplyResult StoreBlocks(Mending& mending, v1::Reply& reply, TimeRange covered) {
  const absl::StatusOr<Adopted> adopted = Adopt(mending.child, reply.definition());
  if (!adopted.ok()) return FaultOrFailure(adopted.status());
  size_t weight = 0;
  for (std::string& bytes : *reply.mutable_answer()->mutable_blocks()) {
    const auto header = codec::ValidateBlock(bytes);
    if (!header.ok()) return ApplyResult::PeerFault(header.status());
    weight += header->weight();
    if (!covered.Contains(header->range) || weight > kMaxBatchSamples ||
        std::cmp_greater(std::bit_width(header->dimensions), adopted->series.size())) {
      return ApplyResult::PeerFault("a reply's blocks are outside its span or its definition");
    }
    absl::StatusOr<store::AppendResult> result;
    if (adopted->is_numbered_alike) {
      result = mending.child.AppendBlock(*adopted->part, {*header, std::move(bytes)});
    } else {
      GAPLESS_ASSIGN_OR_RETURN(const Columns columns, codec::DecodeBlock(bytes));
      SampleList renumbered;
      for (const Column& column : columns)
        renumbered.Add(adopted->series[column.dimension], column);
      result = mending.child.Append(renumbered);
    }
    GAPLESS_RETURN_IF_ERROR(result.status());
    mending.stored_samples += result->stored;
    mending.conflicts += result->conflicts.size();
  }
  return {};
}

// Where the sibling lists no gap of any kind.
absl::StatusOr<std::vector<TimeRange>> WholeIn(const Standing& sibling, const v1::Answer& answer,
                                               TimeRange range) {
  if (answer.absences_size() > static_cast<int>(8 * Ledger::kMaxSpans)) {
    return absl::InvalidArgumentError("a reply has too many absences");
  }
  SpanSet gaps;
  for (const v1::Absence& absence : answer.absences()) {
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange span, GetSpan(absence.span()));
    gaps.Set(span, true);
  }
  for (const auto& span : sibling.nameless.Within(range)) gaps.Set(span.range, true);
  return gaps.Holes(range);
}

// Upstream has told this store nothing of these times of the part, so any gap there is a sibling's.
TimeRange UnheardOf(const store::Part* part) {
  return {part == nullptr ? kAllTime.after : part->known_until().value_or(kAllTime.after),
          kAllTime.before};
}

// If both have lived through a wipe or a restore, both list the time up to the child's new start.
bool ListsSameLoss(const IntervalMap<store::Dropped>& nameless, TimeRange loss) {
  return std::ranges::any_of(nameless, [&](const auto& span) {
    return span.range.before == loss.before && IsOfFormerLife(span.value.reason);
  });
}

bool CanVouchForNameless(const Mending& mending, TimeRange range, GapReason reason) {
  if (IsOfFormerLife(reason)) return ListsSameLoss(mending.sibling.nameless, range);
  if (!IsMendable(reason) || reason == GapReason::kDamaged) return false;
  // Only a sibling that knew the child then can speak for an earlier life.
  return std::ranges::all_of(mending.child.state().dropped, [&](const auto& later) {
    return !IsOfFormerLife(later.value.reason) || later.range.before <= range.after ||
           ListsSameLoss(mending.sibling.nameless, later.range);
  });
}

// Each part of the sibling's has been copied. So a gap that names no part ends where the sibling,
// which knows no less, has no gap of any kind.
void CloseNameless(Mending& mending, const SpanSet& whole) {
  store::ChildStore& child = mending.child;
  const Standing& sibling = mending.sibling;
  const bool knows_no_less = UpstreamOf(child).store_id
                                 ? sibling.RevisionFor(child) >= mending.needed
                                 : sibling.upstream.has_value();
  if (!knows_no_less) return;
  const TimeRange known{mending.floors.highest(), sibling.complete_until};
  std::vector<TimeRange> closed;
  for (const auto& [range, dropped] : child.state().dropped) {
    if (!CanVouchForNameless(mending, range, dropped.reason)) continue;
    for (const auto& span : whole.Within(range.Intersect(known))) {
      std::ranges::copy(sibling.nameless.Holes(span.range), std::back_inserter(closed));
    }
  }
  for (const TimeRange range : closed) child.EditState().dropped.Erase(range);
}

void SetMark(store::ChildStore& child, const std::string& name, const store::SiblingMark& mark) {
  const auto old = child.state().siblings.find(name);
  if (old != child.state().siblings.end() && old->second == mark) return;
  auto& marks = child.EditState().siblings;
  marks[name] = mark;
  // Siblings that are replaced under new names leave their marks behind.
  if (marks.size() <= store::kMaxSubscribers) return;
  std::erase_if(marks, [&](const auto& other) {
    return other.first != name && other.second.awaited.empty();
  });
}

bool IsUncompared(const store::SiblingMark& mark) { return mark.store_id == StoreId{}; }

store::SiblingMark MarkOf(const store::ChildStore& child, const std::string& name) {
  const auto it = child.state().siblings.find(name);
  return it == child.state().siblings.end() ? store::SiblingMark{} : it->second;
}

}  // namespace

Revision NeededFor(const Mending& mending, const store::Part& part) {
  Revision needed = std::max(mending.needed, part.known_revision());
  for (const auto& span : part.ledger().wanted()) needed = std::max(needed, span.value.revision);
  return std::min(needed, mending.child.replica().progress().heard_revision);
}

std::optional<Revision> RevisionOfReply(const Mending& mending, const store::Part& part,
                                        const v1::Reply& reply) {
  return reply.is_priority() ? mending.sibling.RevisionFor(mending.child, part)
                             : mending.sibling.RevisionFor(mending.child);
}

std::vector<TimeRange> WelcomeIn(const store::Floors& floors, const store::Part* part,
                                 TimeRange range) {
  range.after = std::max(range.after, part == nullptr ? floors.lowest() : floors.Of(*part));
  SpanSet unwanted;
  if (part == nullptr) return unwanted.Holes(range);
  for (const auto& [span, reason] : part->ledger().absent()) {
    if (IsUnwanted(reason)) unwanted.Set(span, true);
  }
  return unwanted.Holes(range);
}

bool HasDeclined(const store::ChildStore& child, const store::Part* part, TimeRange range) {
  const auto is_declined = [](const auto& gap) {
    return IsUnwanted(gap.value) && gap.value != GapReason::kExpired &&
           gap.value != GapReason::kTooOld;
  };
  return range.Overlaps({kAllTime.after, child.state().evicted_until}) ||
         (part != nullptr &&
          std::ranges::any_of(part->ledger().absent().Within(range), is_declined));
}

void NoteDeclined(store::ChildStore& child, const std::string& sibling) {
  store::SiblingMark mark = MarkOf(child, sibling);
  mark.has_declined = true;
  SetMark(child, sibling, mark);
}

ApplyResult TakeReply(Mending& mending, const v1::Ask& asked, v1::Reply& reply) {
  const auto covered = GetSpan(reply.answer().covered());
  const auto extent = GetSpan(reply.extent());
  if (!covered.ok() || !extent.ok() || covered->after != ClampedTime(asked.span().after()) ||
      covered->before > ClampedTime(asked.span().before()) ||
      (reply.has_more() && covered->empty())) {
    return ApplyResult::PeerFault("a reply is not for the span that was asked for");
  }
  const size_t stored = mending.stored_samples;
  if (!reply.answer().blocks().empty()) {
    if (reply.definition().labels() != asked.labels() ||
        reply.definition().number() != asked.number()) {
      return ApplyResult::PeerFault("a reply is not for the part that was asked for");
    }
    if (ApplyResult result = StoreBlocks(mending, reply, *covered); !result.ok()) return result;
  }

  store::ChildStore& child = mending.child;
  GAPLESS_ASSIGN_OR_RETURN(
      store::Part * part,
      child.catalog().FindPart(Labels::FromPacked(asked.labels()).value(), asked.number()));
  // A ledger speaks for the series that upstream has in its part, wherever they are stored.
  if (part == nullptr || part->ledger() == Ledger() || reply.is_renumbered() ||
      (part->binding() && !IsNumberedAlike(*part))) {
    return {};
  }
  const auto whole = WholeIn(mending.sibling, reply.answer(), covered->Intersect(*extent));
  if (!whole.ok()) return ApplyResult::PeerFault(whole.status());
  const bool knows_no_less = RevisionOfReply(mending, *part, reply) >= NeededFor(mending, *part);
  // Two siblings that both know a gap only from others might pass it to and fro for ever. So such
  // a gap ends only when samples come.
  const TimeRange unheard = mending.stored_samples > stored ? UnheardOf(part) : TimeRange{};
  for (const TimeRange range : *whole) {
    const TimeRange mended = knows_no_less ? range : range.Intersect(unheard);
    // Parents above fetch again the whole range of an edit, so each gap is edited alone.
    for (const auto& gap : part->ledger().Gaps(mended)) {
      child.EditLedger(*part, gap.range, [&](Ledger& ledger) {
        ledger.Mend(gap.range, /*ends_doubt=*/!part->known_until() && !unheard.empty());
      });
    }
  }
  return {};
}

ApplyResult InheritGaps(Mending& mending, const v1::Listed& listed, Time skipped_until) {
  store::ChildStore& child = mending.child;
  const auto held = GetSpan(listed.held());
  if (!held.ok() || listed.gaps_size() > static_cast<int>(2 * Ledger::kMaxSpans)) {
    return ApplyResult::PeerFault("a listed part has a bad span, or too many gaps");
  }
  const absl::StatusOr<Adopted> found = FindAdopted(child, listed.definition());
  if (!found.ok()) return FaultOrFailure(found.status());
  const Time floor = found->part ? mending.floors.Of(*found->part) : mending.floors.lowest();
  const TimeRange unheard = UnheardOf(found->part);

  IntervalMap<GapReason> inherited;
  inherited.Set(held->Intersect(unheard).Intersect({floor, skipped_until}),
                GapReason::kOutsideWindow);
  for (const v1::Listed::Gap& gap : listed.gaps()) {
    const auto span = GetSpan(gap.span());
    if (!span.ok()) return ApplyResult::PeerFault(span.status());
    const GapReason reason = ReasonFromSender(gap.reason());
    const bool is_aged =
        gap.reason() == v1::GAP_REASON_EXPIRED || gap.reason() == v1::GAP_REASON_TOO_OLD;
    const TimeRange range =
        span->Intersect(IsOfFormerLife(reason) ? kAllTime : unheard)
            .Intersect({is_aged && floor > Time() ? floor + kExpirySlack : floor, kAllTime.before});
    if (range.empty() || StateOf(reason) == GapState::kPending) continue;
    // With more samples there, this store knows better, but only as far as it has come.
    GAPLESS_ASSIGN_OR_RETURN(const Fingerprint own,
                             store::FingerprintOf(child, found->series, *span));
    if (own.samples <= gap.samples()) {
      inherited.Set(range, reason);
    } else if (found->part != nullptr && !IsOfFormerLife(reason)) {
      inherited.Set(range.Intersect({found->part->extent().before, kAllTime.before}), reason);
    }
  }
  if (inherited.empty()) return {};
  GAPLESS_ASSIGN_OR_RETURN(const Adopted adopted, Adopt(child, listed.definition()));
  for (const auto& gap : inherited) {
    child.EditLedger(*adopted.part, gap.range,
                     [&](Ledger& ledger) { ledger.Inherit(gap.range, gap.value); });
  }
  return {};
}

void Await(store::ChildStore& child, const std::string& name, TimeRange span) {
  SetMark(child, name, {.awaited = span});
}

void NarrowUncompared(store::ChildStore& child) {
  if (child.state().siblings.empty() || child.extent().empty()) return;
  for (const auto& [name, mark] : child.state().siblings) {
    if (!IsUncompared(mark) || mark.awaited.before <= child.extent().after) continue;
    const TimeRange older{mark.awaited.after, child.extent().after};
    child.EditState().siblings.at(name).awaited = older.empty() ? TimeRange() : older;
  }
}

void StopAwaiting(store::ChildStore& child, const std::string& name) {
  if (!MarkOf(child, name).awaited.empty()) child.EditState().siblings.erase(name);
}

void GiveUpAwaited(store::ChildStore& child, const std::string& name, GapReason reason) {
  const TimeRange awaited = MarkOf(child, name).awaited;
  if (awaited.empty()) return;
  child.AddNamelessLoss(awaited, reason);
  StopAwaiting(child, name);
}

TimeRange MendableNameless(const store::ChildStore& child, const store::Floors& floors) {
  TimeRange hull;
  for (const auto& [range, dropped] :
       child.state().dropped.Within({floors.highest(), kAllTime.before})) {
    if (IsMendable(dropped.reason)) hull = hull.Hull(range);
  }
  return hull;
}

void BeginComparison(Mending& mending, const std::string& name, StoreId store_id, Revision since,
                     bool hears_upstream) {
  store::ChildStore& child = mending.child;
  const Standing& sibling = mending.sibling;
  if (const store::SiblingMark last = MarkOf(child, name);
      !IsUncompared(last) && last.store_id != store_id) {
    GiveUpAwaited(child, name, GapReason::kLostAtSibling);
  }
  if (UpstreamOf(child).path.empty() && !sibling.path.empty() &&
      std::ranges::count(sibling.path, child.store_state().store_id) == 0) {
    EditUpstream(child).path = sibling.path;
    child.EditState().labels = sibling.labels;
  }

  const TimeRange kept{mending.floors.highest(), kAllTime.before};
  const TimeRange unheard{child.replica().progress().announced_until, kAllTime.before};
  for (const auto& [span, dropped] : sibling.nameless) {
    if (dropped.revision <= since || dropped.reason == GapReason::kExpired) continue;
    const bool is_news = IsOfFormerLife(dropped.reason) && since == Revision{0} &&
                         UpstreamOf(child).former_origins.empty() &&
                         !ListsSameLoss(child.state().dropped, span);
    const TimeRange range = span.Intersect(kept).Intersect(is_news ? kAllTime : unheard);
    for (const TimeRange hole : child.state().dropped.Holes(range)) {
      child.AddNamelessLoss(hole, SeenFromReceiver(dropped.reason));
    }
  }

  store::SiblingMark mark = MarkOf(child, name);
  if (mark.store_id != store_id) mark = {.store_id = store_id};
  if (since == Revision{0}) {
    mark.revision = {};
    mark.has_declined = false;
  }
  const TimeRange theirs = sibling.extent.Intersect(kept);
  const TimeRange own = child.extent();
  mark.awaited = mark.awaited.Hull(own.empty() ? theirs : theirs.Intersect({Time(), own.after}));
  if (!hears_upstream) {
    mark.awaited = mark.awaited.Hull(theirs.Intersect({own.before, kAllTime.before}));
  }
  SetMark(child, name, mark);
}

void EndComparison(Mending& mending, const std::string& name, const SpanSet& whole,
                   bool hears_upstream) {
  store::ChildStore& child = mending.child;
  const Standing& sibling = mending.sibling;
  store::SiblingMark mark = MarkOf(child, name);
  mark.run = sibling.run;
  mark.revision = sibling.revision;
  mark.complete_until = sibling.complete_until;
  mark.awaited = {std::max(sibling.pending_after, child.replica().progress().announced_until),
                  sibling.extent.before};
  if (hears_upstream || mark.awaited.empty()) mark.awaited = {};
  SetMark(child, name, mark);
  CloseNameless(mending, whole);
}

}  // namespace gapless::replication
