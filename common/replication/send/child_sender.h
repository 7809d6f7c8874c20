#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "common/codec/frame.h"
#include "common/replication/send/announcer.h"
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

  // When SendBackfill next has work that no message will prompt.
  std::optional<Instant> WakeAt() const;
  // It has nothing to do until a message comes or the child changes.
  bool is_settled() const {
    return !WakeAt() && next_pass_ && answers_in_flight_.empty() && !has_overflowed_;
  }
  void Describe(ChannelStatus& status) const;

 private:
  struct Draft {
    Message message;
    size_t bytes = 0;
    size_t samples = 0;

    v1::Batch& batch() { return *message.mutable_batch(); }
  };

  // The latest answer for a part. A request that crossed it on the wire is not served twice.
  struct LastAnswer {
    TimeRange covered;
    uint64_t batch = 0;
  };

  ChildSender(Outlet& outlet, store::ChildStore& child, ChannelCounters& counters,
              const v1::Subscribe& subscribe, std::optional<Revision> shared);

  Draft NewDraft(Revision revision) const;
  void Send(Draft draft, Lane lane, Instant committed);
  absl::Status Queue(const v1::RangeRequest& sent);

  absl::Status SendChange(const store::Change& change);
  bool streams_all() const { return stream_all_ && !has_overflowed_; }
  bool MayStream(PartId part);

  bool IsPassDue() const;
  size_t AnnouncementBytes() const;
  absl::Status SendAnnouncements();
  absl::Status SendAnswers();

  Outlet& outlet_;
  store::ChildStore& child_;
  ChannelCounters& counters_;
  const uint32_t channel_;
  const Millis step_;
  std::optional<v1::Resume> resume_;  // Until the first batch.

  std::shared_ptr<store::ChangeFeed> feed_;
  Announcer announcer_;
  codec::FrameEncoder encoder_;
  bool stream_all_;
  bool has_overflowed_ = false;

  Instant pass_started_;
  uint64_t pass_end_batch_ = 0;
  std::optional<Instant> next_pass_ = Instant();  // Unknown until the last is acknowledged.

  RequestQueue requests_;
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
