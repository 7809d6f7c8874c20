#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "common/replication/receive/series_gate.h"
#include "common/replication/session.h"
#include "common/replication/status.h"
#include "common/replication/upstream.h"
#include "common/store/child_store.h"
#include "common/store/samples/append.h"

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
  Replica(const Session& session, ChildStore& child, ChannelCounters& counters);

  ChildStore& child() const { return child_; }
  const SeriesGate& gate() const { return gate_; }

  // Takes note of the sender's store, and of how much of what this store has seen it still has.
  void Resume(const v1::Resume& resume);

  // Null for a part that is held back at --max-series.
  absl::StatusOr<Part*> ApplyAnnouncement(const v1::Announcement& announcement, Revision revision);
  // `rows` carry the sender's ids.
  absl::Status ApplyRows(std::vector<Sample> rows, Instant now);
  // Returns the samples in the answer.
  absl::StatusOr<size_t> ApplyAnswer(Part& part, TimeRange covered, v1::Answer& answer,
                                     Revision revision);
  absl::Status ApplyDropped(const v1::Absence& dropped);
  // A sender that drops a part does not say which, so what was pending there is asked for again.
  void RecheckPending();
  void Complete(Revision revision);
  // A repair may want back some of a part that the announcements show the sender to lack.
  void GiveUpUnbound();

 private:
  bool IsLoss(GapReason reason) const;
  Millis LostLength(const Ledger& ledger) const;
  template <typename Edit>
  void EditLedger(Part& part, TimeRange range, Edit edit);
  void Rewind(Part& part, Time intact_until, RewindPoint rewind);
  void RecordUnheard(const v1::Resume& resume, GapReason reason);
  void RecordNameless(TimeRange range, GapReason reason);
  void AddWant(Part& part, TimeRange range, Want want);
  void SkipUnwanted(Ledger& ledger, TimeRange range) const;
  Time Floor() const;
  void ShowExpiredAboveFloor();
  absl::StatusOr<AppendResult> StoreBlock(Part& part, Block block);
  absl::Status PassOn(Lane lane, std::span<const Sample> samples);
  // `parts` has each row's part, as it was sent.
  absl::Status PassOnRows(std::span<const Sample> rows, std::span<Part* const> parts);
  void WantWhatCameBack(Part& part, TimeRange extent);
  void NoteNewest(Part& part, Time time);

  const Session& session_;
  ChildStore& child_;
  ChannelCounters& counters_;
  SeriesGate gate_;
  Time newest_;  // Of the source's samples, as far as this subscription has heard.
};

}  // namespace gapless
