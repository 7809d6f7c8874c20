#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "common/replication/link.h"
#include "common/replication/series_gate.h"
#include "common/replication/status.h"
#include "common/replication/upstream.h"
#include "common/store/append.h"
#include "common/store/source.h"

namespace gapless {

// A parent's copy of one child: it turns what the sender says into edits of the store.
//
// After each step, every sample that the source had at Progress::complete_revision is held or lies
// in a ledger. So a batch that turns out to be bad halfway may still be committed.
//
// Errors: InvalidArgument for the peer's fault, and NotFound when definitions must be sent again.
// After any other the transaction must be abandoned.
class Replica {
 public:
  Replica(const Link& link, Source& source, Tally& tally);

  Source& source() const { return source_; }
  const SeriesGate& gate() const { return gate_; }

  // Takes note of the sender's store, and of how much of what this store has seen it still has.
  void Resume(const v1::Resume& resume);

  // Null for a chart that is held back at --max-series.
  absl::StatusOr<Chart*> TakeAnnouncement(const v1::Announcement& announcement, Revision revision);
  // `rows` carry the sender's ids.
  absl::Status TakeRows(std::vector<Sample> rows, Instant now);
  // Returns the samples in the answer.
  absl::StatusOr<size_t> TakeAnswer(Chart& chart, TimeRange covered, v1::Answer& answer,
                                    Revision revision);
  absl::Status TakeDropped(const v1::Absence& dropped);
  // A sender that drops a chart does not say which, so what was pending there is asked for again.
  void RecheckPending();
  void Complete(Revision revision);
  // A repair may want back some of a chart that the announcements show the sender to lack.
  void GiveUpUnbound();

 private:
  bool IsLoss(GapReason reason) const;
  Millis LostLength(const Ledger& ledger) const;
  template <typename Edit>
  void EditLedger(Chart& chart, TimeRange range, Edit edit);
  void Rewind(Chart& chart, Time intact_until, Rejoin rejoin);
  void RecordUnheard(const v1::Resume& resume, GapReason reason);
  void RecordNameless(TimeRange range, GapReason reason);
  void AddWant(Chart& chart, TimeRange range, Want want);
  void SkipUnwanted(Ledger& ledger, TimeRange range) const;
  Time Floor() const;
  void ShowExpiredAboveFloor();
  absl::StatusOr<AppendResult> StoreBlock(Chart& chart, Block block);
  absl::Status PassOn(Path path, std::span<const Sample> samples);
  // `charts` has each row's chart, as it was sent.
  absl::Status PassOnRows(std::span<const Sample> rows, std::span<Chart* const> charts);
  void WantWhatCameBack(Chart& chart, TimeRange extent);
  void NoteNewest(Chart& chart, Time time);

  const Link& link_;
  Source& source_;
  Tally& tally_;
  SeriesGate gate_;
  Time newest_;  // Of the source's samples, as far as this subscription has heard.
};

}  // namespace gapless
