#include "tests/simulation/wire_rules.h"

#include "common/base/status.h"
#include "tests/simulation/broken.h"
#include "tests/support/cluster/transcript.h"

namespace gapless {

void WireRules::OnSend(const Endpoint& from, const Packet& packet) {
  ++messages_;
  const replication::Message& message = packet.plain;
  has_vouched_ |= message.has_batch() || message.has_feedback() || message.has_delivery() ||
                  message.has_errand();
  if (message.has_batch()) verdict_.Update(CheckBatch(from, packet));
  if (message.has_subscribe()) asked_.erase({from.id(), message.subscribe().channel()});
  for (const v1::ChannelFeedback& feedback : message.feedback().channels()) {
    verdict_.Update(CheckRequests(from, feedback));
  }
}

absl::Status WireRules::CheckBatch(const Endpoint& from, const Packet& packet) {
  const Machine& machine = *from.machine();
  const size_t capacity =
      std::min(machine.config.buffer_bytes, from.peer().machine()->config.buffer_bytes);
  SendBuffer& buffer = buffers_[from.id()];
  if (packet.plain.ByteSizeLong() > machine.config.max_message_bytes) {
    return Broken(machine, "sent too large a message");
  }
  if (!packet.plain.batch().answers().empty() && 2 * buffer.bytes >= capacity) {
    return Broken(machine, "answered though its buffer was half full");
  }
  buffer.bytes += buffer.batches.emplace_back(packet.bytes.size());
  return buffer.bytes <= capacity ? absl::OkStatus() : Broken(machine, "overran its buffer");
}

absl::Status WireRules::CheckRequests(const Endpoint& from, const v1::ChannelFeedback& feedback) {
  const Machine& machine = *from.machine();
  Asked& asked = asked_[{from.id(), feedback.channel()}];
  if (feedback.withdraw()) asked.clear();
  if (std::cmp_greater(feedback.requests_size(), machine.config.max_requests_in_flight)) {
    return Broken(machine, "made too many requests");
  }
  const bool newest_first = machine.config.catch_up == replication::CatchUp::kNewestFirst;
  std::optional<TimeRange> last;
  // The requests for priority parts come first, and have an order of their own.
  int fresh_starts = has_priorities_ ? 1 : 0;
  for (const v1::RangeRequest& request : feedback.requests()) {
    GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, replication::GetSpan(request.span()));
    if (last && (newest_first ? range.before > last->before : range.after < last->after) &&
        --fresh_starts < 0) {
      return Broken(machine, "asked out of order for " + ToText(range));
    }
    last = range;
    if (!newest_first && !request.has_held() && range.length() > machine.config.step) {
      return Broken(machine, "asked for over a step");
    }
    if (asked[request.part()].Overlaps(range)) {
      return Broken(machine, "asked twice for " + ToText(range));
    }
    asked[request.part()].Set(range, true);
  }
  return absl::OkStatus();
}

void WireRules::OnTake(const Endpoint& at, const Packet& packet) {
  const replication::Message& message = packet.plain;
  if (message.has_feedback()) {
    SendBuffer& buffer = buffers_[at.id()];
    for (; buffer.acknowledged < message.feedback().acknowledged(); ++buffer.acknowledged) {
      buffer.bytes -= buffer.batches.at(0);
      buffer.batches.pop_front();
    }
  }
  for (const v1::Answer& answer : message.batch().answers()) {
    TimeRange covered = replication::GetSpan(answer.covered()).value();
    if (answer.rest() != v1::GAP_REASON_UNSPECIFIED) covered.before = kAllTime.before;
    asked_[{at.id(), message.batch().channel()}][answer.part()].Erase(covered);
  }
}

void WireRules::OnNotice(const Machine& machine, const replication::Notice& notice) {
  for (const replication::DisconnectReason reason :
       {replication::DisconnectReason::kProtocol, replication::DisconnectReason::kCompression,
        replication::DisconnectReason::kRefused}) {
    if (notice.detail.starts_with(replication::kDisconnectReasonNames.at(Raw(reason)))) {
      verdict_.Update(Broken(machine, "fell out with a sound peer: " + std::string(notice.detail)));
    }
  }
}

void WireRules::OnDiskWrite(const Machine& machine) {
  if (has_vouched_) verdict_.Update(Broken(machine, "acknowledged or sent before its sync"));
}

void WireRules::OnRest(Machine& /*machine*/) { has_vouched_ = false; }

}  // namespace gapless
