#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "gapless/v1/forward_note.pb.h"
#include "parent-svc/forward/series_run.h"
#include "parent-svc/forward/sharing/books.h"
#include "parent-svc/forward/sharing/disputes.h"
#include "parent-svc/forward/sharing/election.h"
#include "parent-svc/forward/sharing/unconfirmed.h"

namespace gapless::forward {

// One parent's share in forwarding to a receiver that its siblings have too. For each child one of
// them is active, and the others stand by.
//
// Each sample that the forwarder has come to is delivered, in the ledger, or unconfirmed. That
// holds whatever the roles are, so a wrong role or a lost note can repeat or delay samples, and
// lose none.
//
// It has no threads or clock. Each of its three groups of calls is for one thread at a time.
class Share {
 public:
  // A sibling that has not spoken of a child for this long is taken for gone.
  static constexpr Millis kSilence = std::chrono::seconds(4);
  // What looks like the history of a sibling that has gone waits this long for it to come back.
  static constexpr Millis kWaitForHistory = std::chrono::minutes(2);

  struct Letter {
    std::optional<StoreId> to;  // Every sibling, if empty.
    v1::ForwardNote note;       // Without the receiver.
  };

  struct Status {
    struct Child {
      std::string name;
      bool is_active = false;
      std::string forwarded_by;  // The sibling, if this parent stands by.
      Millis unconfirmed{0};
    };

    std::vector<Child> children;
    uint64_t takeovers = 0;
  };

  Share(Books& books, StoreId self, Instant now);

  // The live lane's calls.

  // Returns whether the rows are left to a sibling.
  bool HoldRows(const SeriesRun& run, Instant now);
  void NoteDelivered(const SeriesRun& run);
  // Returns the part of some backfill's range that is left to a sibling.
  TimeRange HoldPast(const std::string& name, TimeRange range, Instant now);
  // Moves samples between the queue and the unconfirmed spans, and writes those down. No live row
  // can overtake what a takeover queues, because this runs between them.
  void Settle(Instant now);

  // The courier's calls.

  void Hear(StoreId from, const std::string& name, const v1::ForwardNote& note, Instant now);
  // Call it several times a second.
  std::vector<Letter> Tick(bool is_failing, Instant now);
  // Gives up every child, for good. The next Tick tells the siblings.
  void Leave();

  // The auditor's calls.

  absl::Status Survey(Instant now);
  // Answers one question or judges one answer. Returns whether there was any.
  bool Audit(Instant now);

  // From any thread.

  // Settle has more to do than write.
  bool has_moves() const;
  bool SeesFailingSibling(Instant now) const;
  // A sibling forwards the child.
  bool StandsBy(std::string_view name) const;
  // Until the roles are known, backfill had better stay wanted: that is recorded for each part.
  bool WantsBackfill(std::string_view name) const;
  Time NeedsAfter(std::string_view name) const;
  // It grows whenever this parent gives up a child.
  uint64_t yields() const;
  uint64_t takeovers() const;
  Status status() const;

 private:
  enum class Role : uint8_t { kUndecided, kStandby, kTakingOver, kActive };

  struct Sibling {
    bool is_present(Instant now) const { return !has_left && now < heard + kSilence; }

    std::string name;
    Instant heard;
    bool has_left = false;
    Candidate candidate;
    TimeRange done;
    // Only the latest of each is kept.
    std::vector<TimeRange> their_question;
    std::optional<v1::ForwardChildNote::Answer> their_answer;
    std::optional<v1::ForwardChildNote::Answer> our_answer;
  };
  using Siblings = std::map<StoreId, Sibling>;

  struct Takeover {
    Instant began;
    bool has_asked = false;
    bool is_answered = false;
    bool is_ready = false;
  };

  struct Child {
    explicit Child(Instant now) : election(now), added(now) {}

    bool claims() const { return role >= Role::kTakingOver; }

    Election election;
    Instant added;
    Role role = Role::kUndecided;
    Takeover takeover;
    Siblings siblings;
    std::optional<StoreId> last_active;

    Unconfirmed unconfirmed;
    Disputes disputes;
    Spans to_send;                // Of the unconfirmed spans, those that no sibling will confirm.
    bool may_have_queue = false;  // And it is paused.
    Time known_after = kAllTime.before;
    Books::Page written;

    std::optional<Books::Progress> progress;
    Instant fed_until;
    TimeRange done;
    std::map<int64_t, Fingerprint> delivered;  // By slot, since the last note.
    Instant next_note;
    Instant next_question;
    Millis question_pause{0};
  };

  // What Settle has to queue.
  struct Release {
    std::string child;
    Spans spans;
    Books::Urgency urgency{};
  };

  Child& ChildOf(const std::string& name, Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const Child* Find(std::string_view name) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The sibling whose past reaches furthest back, and the range that may be its history.
  static std::pair<std::optional<StoreId>, TimeRange> HistoryOf(const Child& child, Instant now);
  static Spans Sendable(const Child& child, Instant now);
  std::vector<Release> PlanReleases(Instant now);
  void HandBack(const std::string& name, Child& child) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Write(const std::string& name, Child& child) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Candidate CandidateOf(const std::string& name, const Child& child, Instant now) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Elect(const std::string& name, Child& child, Instant now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static std::optional<StoreId> WitnessOf(const Child& child, Instant now);
  static void AdvanceTakeover(Child& child, Instant now);
  static std::vector<TimeRange> NextQuestion(Child& child, Instant now);

  static void TakeProgress(Child& child, Books::Progress progress, Instant now);
  absl::StatusOr<Spans> Unsent(const std::string& name);
  absl::Status Answer(const std::string& name, StoreId to, const std::vector<TimeRange>& question);
  absl::Status Judge(const std::string& name, StoreId from,
                     const v1::ForwardChildNote::Answer& answer, Instant now);

  Books& books_;
  const StoreId self_;

  mutable Mutex mutex_;
  std::map<std::string, Child, std::less<>> children_ ABSL_GUARDED_BY(mutex_);
  // The children that Settle is to write down, to move samples of, and that await an audit.
  std::set<std::string> edited_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> moving_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> auditing_ ABSL_GUARDED_BY(mutex_);
  std::string last_audited_ ABSL_GUARDED_BY(mutex_);
  Instant last_tick_ ABSL_GUARDED_BY(mutex_);
  Instant next_waking_ ABSL_GUARDED_BY(mutex_);
  Instant sees_failure_until_ ABSL_GUARDED_BY(mutex_);
  bool is_failing_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_leaving_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t yields_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t takeovers_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace gapless::forward
