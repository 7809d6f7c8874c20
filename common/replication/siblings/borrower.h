#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/replication/config.h"
#include "common/replication/peer.h"
#include "common/replication/siblings/mending.h"

namespace gapless::replication {

// It may have others of their pages too.
store::PartSet PartsWithGaps(const store::ChildStore& child);

// What a borrower is told of its child's copy, for the length of one call.
struct BorrowerContext {
  store::ChildStore& child;
  store::Floors floors;
  Instant now;
  Revision needed{};  // As in Mending.
  bool hears_upstream = false;
  // Until then a sibling that cannot help yet is asked again, before upstream is.
  Instant patient_until;
  // Likewise if it has merely not heard of a change yet.
  Instant awaits_news_until;
};

// Gets what one sibling has of one child and this store lacks, in two ways. It asks for the gaps
// that the ledgers list. And it compares each part that the sibling has changed, which finds what
// upstream never told this store of. Either way it names a span with a fingerprint of what is held
// there, and halves a span that differs until little would be sent twice.
class Borrower {
 public:
  Borrower(const ReplicationConfig& config, const Peer& sibling)
      : config_(config), sibling_(sibling) {}

  void AskAbout(const store::PartSet& parts) { unasked_.Add(parts); }
  // Whether the sibling may yet end a gap of the part.
  bool IsBusyWith(PartId part) const {
    return unasked_.Contains(part) || postponed_.Contains(part) || open_.contains(part);
  }
  // The parts for which that may have ceased since the last call.
  store::PartSet TakeFinished() { return std::exchange(finished_, {}); }

  // A comparison is to follow, though no sooner than `pause` after the last.
  void NoteNews(Millis pause) { comparison_due_ = comparison_due_.value_or(compared_ + pause); }
  void CompareSoon() { comparison_due_ = Instant(); }
  // Each gap is to be asked about again before the next comparison.
  void NoteLoss() { has_loss_ = true; }
  // The copy has lost something, so nothing that is under way can be trusted.
  void StartOver();

  // Nothing if there is nothing to ask now. Deliveries must come in the order of the errands.
  absl::StatusOr<std::optional<v1::Errand>> NextErrand(const BorrowerContext& context);
  ApplyResult Take(v1::Delivery& delivery, const BorrowerContext& context, Mending& mending);
  // For a delivery that is not to be taken. It all begins again at `retry`.
  void Refuse(Instant retry);

  // When it next has an errand, unless a delivery comes first.
  std::optional<Instant> WakeAt() const;
  size_t errands_in_flight() const { return in_flight_.size(); }
  // Parts and spans that wait for an answer.
  size_t queue_size() const;
  // How many series the last comparison had.
  size_t compared_series() const { return compared_series_; }

 private:
  struct Job {
    // The sibling's, in a comparison. For a gap it has only the chart and the number.
    std::shared_ptr<const v1::Definition> definition;
    TimeRange range;
    std::optional<PartId> gap_of;
    Time middle;  // Of what this store held in the range, when it asked.
  };
  struct Errand {
    std::vector<Job> jobs;
    std::vector<v1::Ask> asks;
    bool is_listing = false;
    bool is_void = false;
  };
  struct Comparison {
    std::optional<Standing> standing;  // As of the first listing.
    TimeRange nameless;  // Contains the gaps that it may end, of those that name no part.
    SpanSet gaps;        // The sibling's within that.
    std::optional<PartId> next_part = PartId{};
    Revision seals{};         // The sibling's seals up to here have come.
    bool is_listing = false;  // Parts or seals have been asked for.
    size_t open_jobs = 0;
    size_t series = 0;

    // Seals come last, so that none counts what is yet to come.
    bool awaits_seals() const {
      return !next_part && open_jobs == 0 && seals < standing.value().seals;
    }
  };
  struct OpenPart {
    size_t jobs = 0;
    bool must_wait = false;
  };

  absl::Status QueueGaps(const BorrowerContext& context);
  void Queue(Job job, bool is_first);
  void Finish(const Job& job, Instant now);
  absl::Status AddAsks(const BorrowerContext& context, Errand& errand);
  bool MayList() const;
  ApplyResult TakeListing(const v1::Delivery& delivery, const BorrowerContext& context,
                          Mending& mending);
  ApplyResult TakeReplies(v1::Delivery& delivery, Errand& errand, const BorrowerContext& context,
                          Mending& mending);
  absl::StatusOr<bool> MustWait(const Job& job, const v1::Reply& reply,
                                const BorrowerContext& context, const Mending& mending) const;
  void EndComparisonIfDone(const BorrowerContext& context);

  const ReplicationConfig& config_;
  const Peer& sibling_;

  store::PartSet unasked_;
  absl::flat_hash_map<PartId, OpenPart> open_;
  store::PartSet postponed_;  // The sibling is about to have more of these.
  store::PartSet finished_;
  Instant ask_again_;
  Millis patience_{0};

  std::deque<Job> jobs_;
  std::deque<Errand> in_flight_;
  size_t asks_per_errand_ = 8;
  Instant resting_until_;

  std::optional<Comparison> comparison_;
  std::optional<Instant> comparison_due_;
  Instant compared_;
  size_t compared_series_ = 0;
  bool has_loss_ = false;
  bool owes_report_ = false;
};

}  // namespace gapless::replication
