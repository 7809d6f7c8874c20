#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include "common/model/gap.h"
#include "common/model/ids.h"
#include "common/model/interval_map.h"

namespace gapless {

// The terms on which a receiver has yet to fetch a span from its upstream.
struct Want {
  // The upstream's revision at which the span changed. An answer that was read earlier may lack the
  // change, so only one that was read at this revision or later settles the span.
  Revision revision{};
  // The span is fetched only to make sure, as after Resync. The receiver believes that it holds the
  // samples, so it records no loss if the upstream lacks them.
  bool recheck = false;

  friend bool operator==(const Want&, const Want&) = default;
};

// Describes how the upstream has gone back to an earlier state of a part, as after a wipe or a
// restore.
struct SourceLoss {
  Revision shared{};  // The last revision that the upstream's old and new histories have in common.
  // The span in which the upstream may have lost samples. The time before it is called intact.
  TimeRange gone;
  // The upstream announced the part after `shared`. That may have been for samples that arrived
  // late, with times in the intact span, and those are lost too.
  bool was_announced_since = false;
  GapReason reason{};
};

// What a store lacks of one part. Every other sample in the part's extent is held, or was never
// collected. The ledger is three maps over time, which may overlap:
//
//   wanted   The spans to fetch from the upstream.
//   absent   The spans that the store lacks, each with the reason.
//   doubted  The spans in which the upstream may have lost samples without knowing it.
class Ledger {
 public:
  // When a map has more spans than this, the nearest are joined. That may overstate a gap, but
  // never hides one.
  static constexpr size_t kMaxSpans = 256;

  Ledger() = default;
  Ledger(IntervalMap<Want> wanted, IntervalMap<GapReason> absent,
         IntervalMap<GapReason> doubted = {})
      : wanted_(std::move(wanted)), absent_(std::move(absent)), doubted_(std::move(doubted)) {}

  const IntervalMap<Want>& wanted() const { return wanted_; }
  const IntervalMap<GapReason>& absent() const { return absent_; }
  // A wipe or a restore takes the upstream's ledger back too, so the upstream then reports no gap
  // where it has lost samples. A doubted span is not a gap in itself. But within one, an answer
  // without gaps does not prove that a loss has been made good, and only Close ends the loss.
  const IntervalMap<GapReason>& doubted() const { return doubted_; }

  // The wanted and the absent spans within `range`. A wanted span is given as kBacklog, even if it
  // is absent for another reason too.
  IntervalMap<GapReason> Gaps(TimeRange range) const;

  // The total length of the pending spans, and the start of the earliest. A span is pending if it
  // is wanted, or absent for a reason whose state is kPending.
  Millis PendingLength() const;
  std::optional<Time> PendingAfter() const;

  // Wants `range`, except where the service has chosen to do without it (see IsUnwanted).
  void Add(TimeRange range, Want want);

  // Stops wanting `range`. What was pending there becomes absent for `reason`, unless it was only
  // to be rechecked.
  void GiveUp(TimeRange range, GapReason reason);

  // Applies an answer that covers `range` and was read at `revision`. The spans that it settles are
  // no longer wanted, and the upstream's own gaps there, `at_source`, become absent here. A loss
  // that the upstream reported earlier ends if the answer has no gap there, unless the span is
  // doubted.
  void Settle(TimeRange range, Revision revision, const IntervalMap<GapReason>& at_source);

  // Applies a loss at the upstream. Spans that were yet to be fetched, and that the upstream no
  // longer has, become lost. Gaps in the intact span are wanted again, since the upstream's earlier
  // state may have those samples.
  void Rewind(const SourceLoss& loss);

  // The next upstream may have lost what the store lacks in `range`, without knowing it.
  void Doubt(TimeRange range);

  // Turns to another upstream of the same child, which has lost nothing and announces `extent` at
  // `revision`. The former one had told of `known`. What the store holds there is only rechecked,
  // and only after `held_after`, where the samples of the new one begin.
  void Reroute(TimeRange known, TimeRange extent, Time held_after, Revision revision);

  // The store now has every sample of `range`, from a sibling. That ends what is wanted there, and
  // each gap that IsMendable takes. A doubted span stays a gap, unless `ends_doubt`.
  void Mend(TimeRange range, bool ends_doubt);
  // Takes over a gap of a sibling's, where this ledger has none.
  void Inherit(TimeRange range, GapReason reason);

  // If the upstream's revisions have gone back, no answer could settle the wanted spans. This lets
  // an answer of any revision settle them.
  void ForgetRevisions();

  // An upstream that has dropped this part will never announce it again, so the spans that it was
  // yet to fetch itself would stay pending for ever. This asks for those spans again.
  void RecheckPending();

  // Records that --max-series has kept some of the part's series out of `range`.
  void Withhold(TimeRange range);
  // Wants the withheld spans, now that there is room for their series.
  void WantWithheld();

  // Records that the store has removed `range` itself, and does not want it back.
  void Remove(TimeRange range, GapReason reason);

  // After --retention is raised, the store should have spans that it has already expired. This
  // turns the expired spans in `range` into skipped ones, so that ListGaps shows them.
  void Unexpire(TimeRange range);

  // Records that the store lacks some or all of `range`. A span that is unwanted or doubted keeps
  // that reason.
  void MarkAbsent(TimeRange range, GapReason reason);

  // No sample of `range` is to exist any more, so nothing can be lacking there.
  void Dismiss(TimeRange range);

  // For CloseGaps: forgets the losses in `range`. The operator has refilled or accepted them.
  void Close(TimeRange range);

  // Wants all of `range` again, even the unwanted spans. What the store holds is only rechecked.
  // What it lacks may have been written at any revision up to `seen`, the latest heard of. So those
  // spans are wanted at `seen`, and count as lost if the upstream goes back before that revision.
  void Refetch(TimeRange range, Revision seen);

  friend bool operator==(const Ledger&, const Ledger&) = default;

 private:
  void Cover(TimeRange range, GapReason reason);
  void Uncover(TimeRange range);
  void Bound();

  IntervalMap<Want> wanted_;
  IntervalMap<GapReason> absent_;
  IntervalMap<GapReason> doubted_;
};

}  // namespace gapless
