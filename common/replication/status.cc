#include "common/replication/status.h"

namespace gapless::replication {

void ChannelCounters::NoteConnected(const Peer& to, const std::string& at_address, Time now) {
  peer = to.name;
  address = at_address;
  last_contact = now;
  clock_skew = to.clock_skew;
  expected_by = {};
  fault.clear();
}

void ChannelCounters::NoteDisconnected(const Disconnect& why, Time now) {
  ++disconnects.at(Raw(why.reason));
  if (why.reason == DisconnectReason::kSchedule) return ExpectBack(now, why.back_in);
  fault = why.detail;
}

// A thin link may take some tries.
void ChannelCounters::ExpectBack(Time now, Millis back_in) {
  expected_by = now + back_in + back_in / 10;
}

void ChannelCounters::NoteLoss(Time now) {
  ++lost_ranges;
  last_loss = now;
}

const ChannelStatus* NodeStatus::FindChild(std::string_view child) const {
  const auto it = std::ranges::lower_bound(children, child, {}, &ChannelStatus::child);
  return it != children.end() && it->child == child ? &*it : nullptr;
}

}  // namespace gapless::replication
