// How a ChildSender sends announcements, answers and seals.

#include <algorithm>

#include "common/base/status.h"
#include "common/replication/seals.h"
#include "common/replication/send/answer.h"
#include "common/replication/send/child_sender.h"

namespace gapless::replication {
namespace {

// A check may read two blocks, and adds next to nothing to its batch.
constexpr size_t kChecksPerBatch = 128;

// A parent may store some of a part's series in another, overflow part. The answer for `part`
// settles the receiver's wait for those samples too, so the overflow must be announced first.
std::optional<PartId> StaleOverflowOf(const store::Part& part, const store::Catalog& catalog,
                                      const Announcer& announcer) {
  if (!part.binding()) return std::nullopt;
  for (const SeriesRef series : part.bound_series()) {
    if (series.part != part.id() && announcer.IsStale(series.part) && catalog.Has(series.part)) {
      return series.part;
    }
  }
  return std::nullopt;
}

}  // namespace

// A pass over all parts needs no room while it would name none but priority parts.
bool ChildSender::MayAnnounce(const Class& parts) const {
  return outlet_.link.room(parts.is_priority() || !announcer_.has_stale_without_priority()) > 0;
}

std::optional<Instant> ChildSender::WakeAt(const Class& parts) const {
  if (!parts.requests.empty() && outlet_.link.room(parts.is_priority()) > 0) return Instant();
  if (!MayAnnounce(parts)) return std::nullopt;
  if (announcer_.IsInPass(parts.scope)) return Instant();
  return announcer_.HasNews(parts.scope) ? parts.next_pass : std::nullopt;
}

std::optional<Instant> ChildSender::WakeAt() const {
  if (!is_sending_) return std::nullopt;
  return HasSealsToSend() ? Instant() : Earlier(WakeAt(classes_[0]), WakeAt(classes_[1]));
}

bool ChildSender::is_settled() const {
  return !WakeAt() && classes_[0].next_pass && classes_[1].next_pass &&
         answers_in_flight_.empty() && !has_overflowed_;
}

absl::StatusOr<bool> ChildSender::SendBackfill() {
  if (!is_sending_) return false;
  for (Class& parts : classes_) {
    const bool is_pass_due =
        announcer_.IsInPass(parts.scope) || (announcer_.HasNews(parts.scope) && parts.next_pass &&
                                             *parts.next_pass <= outlet_.clocks.Now());
    if (is_pass_due && MayAnnounce(parts)) {
      GAPLESS_RETURN_IF_ERROR(SendAnnouncements(parts));
      return true;
    }
    if (!parts.requests.empty() && outlet_.link.room(parts.is_priority()) > 0) {
      GAPLESS_RETURN_IF_ERROR(SendAnswers(parts));
      return true;
    }
  }
  if (!HasSealsToSend()) return false;
  GAPLESS_RETURN_IF_ERROR(SendSeals());
  return true;
}

// A seal follows the announcement of what it counts, so that the receiver can explain what it
// lacks.
bool ChildSender::HasSealsToSend() const {
  return seals_sent_ && *seals_sent_ < child_.state().seals_revision &&
         !announcer_.HasNews(Announcer::Scope::kAll) &&
         outlet_.link.room(/*is_priority=*/false) > 0;
}

absl::Status ChildSender::SendSeals() {
  Draft draft = NewDraft(child_.store_state().revision);
  v1::Seals& seals = *draft.batch().mutable_seals();
  GAPLESS_RETURN_IF_ERROR(PutSeals(child_, seals_sent_.value(), BatchBytes(classes_[1]), seals));
  seals_sent_ = Revision{seals.revision()};
  Send(std::move(draft), Lane::kBackfill, outlet_.clocks.Now());
  return absl::OkStatus();
}

void ChildSender::EndRoundIfDone() {
  if (outlet_.link.gathers() && is_settled()) is_sending_ = false;
}

// A batch of a few bytes would be all headers, so the last one may run the budget into debt.
size_t ChildSender::Room(const Class& parts) const {
  constexpr size_t kLeastBytes = 1024;
  return std::max(outlet_.link.room(parts.is_priority()), kLeastBytes);
}

size_t ChildSender::BatchBytes(const Class& parts) const {
  return std::min(outlet_.window.batch_bytes(), Room(parts));
}

// How many bytes of announcements go in one batch. They shrink severalfold when compressed.
size_t ChildSender::AnnouncementBytes(size_t batch_bytes) const {
  return std::min((outlet_.session.is_compressed() ? 4 : 1) * batch_bytes,
                  outlet_.config.max_batch_bytes);
}

absl::Status ChildSender::SendAnnouncements(Class& parts) {
  const Instant now = outlet_.clocks.Now();
  if (!announcer_.IsInPass(parts.scope) || parts.pass_started == Instant())
    parts.pass_started = now;
  Draft draft = NewDraft(child_.store_state().revision);
  GAPLESS_RETURN_IF_ERROR(announcer_.ContinuePass(parts.scope, AnnouncementBytes(BatchBytes(parts)),
                                                  streams_all(), draft.batch()));
  Send(std::move(draft), Lane::kBackfill, now);
  if (!announcer_.IsInPass(parts.scope)) {
    parts.pass_end_batch = outlet_.window.sent();
    parts.next_pass.reset();
  }
  return absl::OkStatus();
}

absl::Status ChildSender::SendAnswers(Class& parts) {
  const SendWindow& window = outlet_.window;
  RequestQueue& requests = parts.requests;
  const size_t target_bytes = BatchBytes(parts);
  const size_t block_bytes =
      std::min({std::max(target_bytes, window.flight_limit() / 2),
                outlet_.config.max_message_bytes / kBlocksPerMessage, Room(parts)});
  Draft draft = NewDraft(child_.store_state().revision);
  // An answer has at least one block, however little room is left. So stop if one like the last
  // would not fit.
  for (size_t last_bytes = 0, checks = 0; !requests.empty() && checks < kChecksPerBatch &&
                                          draft.bytes + last_bytes < target_bytes &&
                                          draft.weight < kMaxBatchSamples / 2;) {
    Request request = requests.front();
    GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child_.catalog().Find(request.part));
    if (const auto id =
            part == nullptr ? std::nullopt : StaleOverflowOf(*part, child_.catalog(), announcer_)) {
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* overflow, child_.catalog().Find(*id));
      draft.bytes +=
          announcer_.Announce(*overflow, overflow->extent(), streams_all(), draft.batch());
      continue;
    }
    if (request.held) {
      ++checks;
      GAPLESS_ASSIGN_OR_RETURN(const bool passes, PassesCheck(child_, part, request));
      if (!passes) {
        request.held.reset();
        requests.PopFront();
        requests.Add(request);
        continue;
      }
    }
    GAPLESS_ASSIGN_OR_RETURN(
        const Answered answered,
        WriteAnswer(child_, part, request, {step_, target_bytes - draft.bytes, block_bytes},
                    *draft.batch().add_answers()));
    last_bytes = answered.bytes;
    draft.bytes += answered.bytes;
    draft.samples += answered.samples;
    draft.weight += answered.weight;
    if (answered.is_last) requests.PopFront();
    requests.Trim(request.part, answered.covered);
    last_answers_[request.part] = {answered.covered, window.sent() + 1};

    // The receiver takes in announcements first, so it knows each dimension and time of the answer.
    const bool starts_streaming = answered.is_last && request.start_streaming;
    if (part != nullptr && (starts_streaming || announcer_.IsStale(part->id()))) {
      draft.bytes += announcer_.Announce(*part, part->extent(), starts_streaming || streams_all(),
                                         draft.batch());
    }
  }
  answers_in_flight_.emplace_back(window.sent() + 1, draft.batch().answers_size());
  Send(std::move(draft), Lane::kBackfill, outlet_.clocks.Now());
  return absl::OkStatus();
}

}  // namespace gapless::replication
