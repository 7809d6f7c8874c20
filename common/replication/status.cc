#include "common/replication/status.h"

namespace gapless::replication {

void ChannelCounters::NoteConnected(const Peer& to, const std::string& at_address, Time now) {
  peer = to.name;
  address = at_address;
  last_contact = now;
  clock_skew = to.clock_skew;
  fault.clear();
}

void ChannelCounters::NoteDisconnected(const Disconnect& why) {
  ++disconnects.at(Raw(why.reason));
  fault = why.detail;
}

void ChannelCounters::NoteLoss(Time now) {
  ++lost_ranges;
  last_loss = now;
}

}  // namespace gapless::replication
