#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include "common/model/gap.h"
#include "common/model/ids.h"
#include "common/model/interval_map.h"

namespace gapless {

// Why a span is to be fetched.
struct Want {
  // Only an answer that the source read at this revision or later settles it.
  Revision revision{};
  // The span is believed to be held, so it is no loss if the source lacks it.
  bool recheck = false;

  friend bool operator==(const Want&, const Want&) = default;
};

// The source has gone back to an earlier state of a part.
struct SourceLoss {
  Revision shared{};
  // The source no longer has this as it had it at `shared`. What comes before is intact.
  TimeRange gone;
  // The part was announced after `shared`, so even its intact span may have lost late samples.
  bool was_announced_since = false;
  GapReason reason{};
};

// What a store lacks of one part. All else in the part's extent is held, or was never collected.
class Ledger {
 public:
  // Past this, the nearest spans are joined, which may overstate a gap and never hides one.
  static constexpr size_t kMaxSpans = 256;

  Ledger() = default;
  Ledger(IntervalMap<Want> wanted, IntervalMap<GapReason> absent,
         IntervalMap<GapReason> doubted = {})
      : wanted_(std::move(wanted)), absent_(std::move(absent)), doubted_(std::move(doubted)) {}

  const IntervalMap<Want>& wanted() const { return wanted_; }
  const IntervalMap<GapReason>& absent() const { return absent_; }
  // Where the source may have lost samples without knowing it, as after a wipe. These spans are no
  // gaps in themselves. But the source's answers cannot show that a gap in them is whole again.
  const IntervalMap<GapReason>& doubted() const { return doubted_; }

  // Both maps as one. A span that is wanted counts as backlog, whatever else is known of it.
  IntervalMap<GapReason> Gaps(TimeRange range) const;

  Millis PendingLength() const;
  std::optional<Time> PendingAfter() const;

  // Wants `range`, but for what is unwanted.
  void Add(TimeRange range, Want want);

  // Stops wanting `range`, and records what was missing of it as absent.
  void GiveUp(TimeRange range, GapReason reason);

  // Takes in an answer that covers `range`, was read at `revision` and lacks `at_source`. A loss
  // that the source once reported ends when the source's own ledger has that span whole again.
  void Settle(TimeRange range, Revision revision, const IntervalMap<GapReason>& at_source);

  // What was wanted and is gone becomes lost, and what is lost is worth asking for again.
  void Rewind(const SourceLoss& loss);

  // Lets any answer settle what is wanted, for a source whose revisions may have gone back.
  void ForgetRevisions();

  // Asks again for what the source was yet to fetch, in case it has dropped the part.
  void RecheckPending();

  // Some of the part's series were left out of `range`, at --max-series.
  void Withhold(TimeRange range);
  void WantWithheld();

  // The store no longer has `range`, and does not want it back.
  void Remove(TimeRange range, GapReason reason);

  // What has expired in `range` counts as skipped from now on.
  void Unexpire(TimeRange range);

  // The store lacks `range`, or some of it.
  void MarkAbsent(TimeRange range, GapReason reason);

  // The operator knows that the lost spans in `range` are whole again, or accepts their loss.
  void Close(TimeRange range);

  // Wants `range` again, whatever became of it. What the store lacks there may have been written at
  // any revision of the source's up to `seen`, so a source that goes back before that may lack it.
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
