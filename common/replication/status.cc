#include "common/replication/status.h"

#include "common/replication/session.h"

namespace gapless {

void ChannelCounters::NoteConnected(const Session& session) {
  peer = session.peer().name;
  address = session.address();
  last_contact = session.environment().WallClock();
  clock_skew = session.peer().clock_skew;
  fault.clear();
}

void ChannelCounters::NoteDisconnected(const Disconnect& why) {
  ++disconnects.at(Raw(why.reason));
  fault = why.detail;
}

void ChannelCounters::NoteLoss(const Session& session) {
  ++lost_ranges;
  last_loss = session.environment().WallClock();
}

}  // namespace gapless
