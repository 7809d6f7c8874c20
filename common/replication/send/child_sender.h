#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/codec/frame.h"
#include "common/replication/send/announcer.h"
#include "common/replication/send/gathering.h"
#include "common/replication/send/link_policy.h"
#include "common/replication/send/request_queue.h"
#include "common/replication/send/send_window.h"
#include "common/replication/session.h"
#include "common/replication/status.h"

namespace gapless::replication {

// What the channels of one sending session share.
struct Outlet {
  Session& session;
  const ReplicationConfig& config;
  Clocks& clocks;
  LinkPolicy& link;
  SendWindow window;
  std::string subscriber;  // The receiver's name among the store's subscribers.
  Instant epoch;           // Stamps count from here.
  Instant clock_sent;
};

// Sends one child to one receiver, from one Subscribe to the next.
class ChildSender {
 public:
  static absl::StatusOr<std::unique_ptr<ChildSender>> Start(Outlet& outlet,
                                                            store::ChildStore& child,
                                                            ChannelCounters& counters,
                                                            const v1::Subscribe& subscribe);

  // The receiver has seen changes that this store lacks. Ask before the first batch.
  bool is_behind_receiver() const { return resume_ && resume_->has_shared_revision(); }

  // `may_edit` says whether the store can record the receiver's progress.
  absl::Status Handle(const v1::ChannelFeedback& feedback, bool may_edit);

  // Passes on every change since the last call, as live rows or for a later announcement. Call it
  // before SendBackfill in each transaction.
  absl::Status SendLive();
  // Sends one batch of announcements or answers, if there is any to send.
  absl::StatusOr<bool> SendBackfill();

  // Whether each change up to `revision` has gone out, as rows or in an announcement.
  bool HasTold(Revision revision) const { return announcer_.complete() >= revision; }

  // Whether the receiver has confirmed all that the child has, as far as it wants it.
  bool HasHandedOver() const;

  // When SendBackfill next has work that no message will prompt.
  std::optional<Instant> WakeAt() const;
  // It has nothing to do until a message comes, or the child or the link's policy changes.
  bool is_settled() const;
  // Under --send-interval, it gathers rows once it has sent all that this round had.
  void EndRoundIfDone();
  bool is_gathering() const { return !is_sending_; }
  void Describe(ChannelStatus& status) const;

 private:
  struct Draft {
    Message message;
    size_t bytes = 0;
    size_t samples = 0;
    size_t weight = 0;  // Of the answers.
    std::vector<Sample> rows;
    Payloads payloads;
    size_t payload_bytes = 0;  // Of the rows.
    Instant committed;         // Of the first row.

    v1::Batch& batch() { return *message.mutable_batch(); }
  };

  // The latest answer for a part. A request that crossed it on the wire is not served twice.
  struct LastAnswer {
    TimeRange covered;
    uint64_t batch = 0;
  };

  // The priority parts, or the others.
  struct Class {
    Announcer::Scope scope{};
    RequestQueue requests;
    Instant pass_started;
    uint64_t pass_end_batch = 0;
    std::optional<Instant> next_pass = Instant();  // Unknown until the last is acknowledged.

    bool is_priority() const { return scope == Announcer::Scope::kPriority; }
  };

  ChildSender(Outlet& outlet, store::ChildStore& child, ChannelCounters& counters,
              const v1::Subscribe& subscribe, v1::Resume resume);

  Draft NewDraft(Revision revision) const;
  void Send(Draft draft, Lane lane, Instant committed);
  absl::Status Queue(const v1::RangeRequest& sent);

  void Gather();
  void TellDeferral();
  absl::Status AddChange(const store::Change& change, Draft& draft);
  void SendRows(Draft& draft);
  bool streams_all() const { return stream_all_ && !has_overflowed_; }
  bool MayStream(PartId part);

  bool MayAnnounce(const Class& parts) const;
  std::optional<Instant> WakeAt(const Class& parts) const;
  size_t Room(const Class& parts) const;
  size_t BatchBytes(const Class& parts) const;
  size_t AnnouncementBytes(size_t batch_bytes) const;
  absl::Status SendAnnouncements(Class& parts);
  absl::Status SendAnswers(Class& parts);
  bool HasSealsToSend() const;
  absl::Status SendSeals();

  Outlet& outlet_;
  store::ChildStore& child_;
  ChannelCounters& counters_;
  const uint32_t channel_;
  const Millis step_;
  const bool receiver_has_siblings_;
  store::OriginMark sent_origin_;
  std::optional<v1::Resume> resume_;  // Until the first batch.

  std::shared_ptr<store::ChangeFeed> feed_;
  Announcer announcer_;
  Gathering gathering_{child_.catalog(), announcer_};
  codec::FrameEncoder encoder_;
  bool stream_all_;
  bool has_overflowed_ = false;

  std::optional<Revision> seals_sent_;  // Unless the receiver wants none.

  uint64_t round_ = 0;
  bool is_sending_ = true;
  std::optional<GapReason> deferral_;  // As the receiver has been told.
  std::optional<Time> deferred_after_;

  std::array<Class, 2> classes_;  // In the order in which they are served.
  absl::flat_hash_map<PartId, LastAnswer> last_answers_;
  std::deque<std::pair<uint64_t, size_t>> answers_in_flight_;  // Each batch, and its answers.

  // The last change that did not go out as live rows. A completion that the receiver reported
  // before it heard of this change is outdated.
  Revision last_backlog_{};
  std::optional<double> completion_;
  Revision completion_revision_{};
  std::optional<Time> complete_until_;
  RateMeter completion_rate_;
  std::string fault_;  // The receiver's.
};

}  // namespace gapless::replication
