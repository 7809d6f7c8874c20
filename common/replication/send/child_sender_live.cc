// How a ChildSender passes changes on as live rows.

#include <algorithm>
#include <numeric>

#include "common/base/status.h"
#include "common/replication/send/child_sender.h"
#include "common/replication/send/live_samples.h"

namespace gapless::replication {
namespace {

// Backfill is sent only while the buffer is under half full. After an overflow, live rows resume
// only well below that, or they would fill the buffer again before backfill had a turn.
constexpr double kResumeLiveBelow = 0.25;
// Announcements take at most a fifth of the link's time, when parts keep changing.
constexpr int kPauseBetweenPasses = 4;

}  // namespace

absl::Status ChildSender::SendLive() {
  const uint64_t acknowledged = outlet_.window.acknowledged();
  while (!answers_in_flight_.empty() && answers_in_flight_.front().first <= acknowledged) {
    answers_in_flight_.pop_front();
  }
  if (answers_in_flight_.empty()) last_answers_.clear();
  for (Class& parts : classes_) {
    if (parts.next_pass || parts.pass_end_batch > acknowledged) continue;
    const Instant now = outlet_.clocks.Now();
    parts.next_pass = now + kPauseBetweenPasses * (now - parts.pass_started);
  }
  if (outlet_.window.used_ratio() < kResumeLiveBelow) has_overflowed_ = false;

  const LinkPolicy& link = outlet_.link;
  is_sending_ |= round_ != link.round();
  round_ = link.round();
  if (feed_->overflowed()) {
    gathering_.GiveUp();
    announcer_.Rescan();
    last_backlog_ = child_.last_change();
  }
  if (!is_sending_) {
    Gather();
    return absl::OkStatus();
  }
  Gathering::Changes changes = gathering_.Take();
  std::ranges::move(feed_->Drain(), std::back_inserter(changes));
  Draft draft;
  for (const auto& change : changes) {
    GAPLESS_RETURN_IF_ERROR(AddChange(*change, draft));
    if (!link.gathers() || change == changes.back()) {
      if (draft.rows.empty() && draft.bytes == 0) continue;
      announcer_.CompleteIfCurrent(draft.batch());
      SendRows(draft);
    }
  }
  TellDeferral();
  return absl::OkStatus();
}

void ChildSender::Gather() {
  for (auto& change : feed_->Drain()) {
    last_backlog_ = std::max(last_backlog_, change->revision);
    gathering_.Add(std::move(change), outlet_.link.deferral().has_value());
  }
}

void ChildSender::TellDeferral() {
  const std::optional<GapReason> reason = outlet_.link.deferral();
  std::optional<Time> after;
  if (reason && announcer_.has_stale_without_priority()) {
    const auto subscriber = child_.state().subscribers.find(outlet_.subscriber);
    after = child_.extent().after;
    if (subscriber != child_.state().subscribers.end()) {
      after = std::max(*after, subscriber->second.needs_after);
    }
    // The receiver's report echoes this time, so one that could rise might never settle.
    after = std::min(*after, deferred_after_.value_or(*after));
  }
  if ((reason == deferral_ && after == deferred_after_) || !outlet_.window.HasRoomForLive()) return;
  Draft draft = NewDraft(child_.store_state().revision);
  v1::Deferral& deferral = *draft.batch().mutable_deferral();
  if (reason) deferral.set_reason(static_cast<v1::GapReason>(*reason));
  if (after) deferral.set_after(ToUnixMillis(*after));
  Send(std::move(draft), Lane::kBackfill, outlet_.clocks.Now());
  deferral_ = reason;
  deferred_after_ = after;
}

bool ChildSender::MayStream(PartId part) {
  const bool is_priority = child_.catalog().priority().Contains(part);
  has_overflowed_ |= !outlet_.window.HasRoomForLive();
  return !has_overflowed_ && outlet_.link.room(is_priority) > 0 &&
         (is_priority || !outlet_.window.IsCongested()) &&
         (stream_all_ || announcer_.IsStreaming(part));
}

// It leaves `draft` empty, and of the same revision.
void ChildSender::SendRows(Draft& draft) {
  Instant committed = outlet_.clocks.Now();
  if (!draft.rows.empty()) {
    // A writer reads the clock before it waits for the store, which may be before the session
    // began.
    committed = std::max(draft.committed, outlet_.epoch);
    draft.samples = draft.rows.size();
    draft.batch().set_frame(encoder_.Encode(draft.rows, draft.payloads));
    draft.batch().set_stamp((committed - outlet_.epoch) / std::chrono::microseconds(1));
  }
  Draft next = NewDraft(Revision{draft.batch().revision()});
  Send(std::exchange(draft, std::move(next)), Lane::kLive, committed);
}

absl::Status ChildSender::AddChange(const store::Change& change, Draft& draft) {
  const ReplicationConfig& config = outlet_.config;
  const store::Catalog& catalog = child_.catalog();
  const LiveSamples live(change);
  // An announcement vouches for its part up to the batch's revision, so no later change may join
  // it.
  if (draft.bytes > 0) SendRows(draft);
  // A receiver takes in a batch's announcements first, and would ask for the rows that follow them.
  bool has_earlier_change = !draft.rows.empty();
  draft.batch().set_channel(channel_);
  draft.batch().set_revision(Raw(change.revision));
  draft.batch().set_ahead(Raw(child_.store_state().revision) - Raw(change.revision));

  std::vector<size_t> order(change.parts.size());
  std::iota(order.begin(), order.end(), 0);
  if (!catalog.priority().empty()) {
    std::ranges::stable_partition(
        order, [&](size_t i) { return catalog.priority().Contains(change.parts[i].part); });
  }
  for (const size_t i : order) {
    const store::Change::Entry& entry = change.parts[i];
    const store::Part* part = catalog.FindLoaded(entry.part);
    if (part == nullptr && !catalog.Has(entry.part)) continue;
    std::span<const Sample> samples = live.Of(i);
    TimeRange extent = entry.extent;
    size_t payload_bytes = PayloadBytesOf(samples, change.payloads);
    if (samples.size() > config.max_live_samples_per_batch ||
        payload_bytes > kMaxLivePayloadBytesPerBatch) {
      payload_bytes = 0;
      for (const auto& [series, point] : std::exchange(samples, {})) {
        extent = extent.Hull(TimeRange::Closed(point.time, point.time));
      }
    }
    if (draft.rows.size() + samples.size() > config.max_live_samples_per_batch ||
        draft.payload_bytes + payload_bytes > kMaxLivePayloadBytesPerBatch ||
        draft.bytes >= AnnouncementBytes(outlet_.window.batch_bytes()) / 2) {
      SendRows(draft);
      has_earlier_change = false;
    }

    // A receiver that takes each part in order must fetch this change before any later row. So the
    // part stops streaming, until the receiver's next seam.
    const bool may_stream = MayStream(entry.part) && (stream_all_ || !samples.empty());
    if (!may_stream || samples.empty()) last_backlog_ = change.revision;
    if (!may_stream) {
      announcer_.MarkStale(entry.part);
      continue;
    }
    if (part == nullptr) {
      GAPLESS_ASSIGN_OR_RETURN(part, catalog.Find(entry.part));
    }
    if (samples.empty() || !announcer_.TryStream(*part, change.revision)) {
      if (std::exchange(has_earlier_change, false)) SendRows(draft);
      draft.bytes += announcer_.Announce(*part, extent, /*streaming=*/true, draft.batch());
    }
    if (draft.rows.empty()) draft.committed = change.committed;
    draft.rows.insert(draft.rows.end(), samples.begin(), samples.end());
    draft.payload_bytes += payload_bytes;
    if (payload_bytes == 0) continue;
    for (const Sample& sample : samples) draft.payloads.Add(change.payloads, sample.point.bits);
  }
  return absl::OkStatus();
}

}  // namespace gapless::replication
