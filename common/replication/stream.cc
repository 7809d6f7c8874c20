#include "common/replication/stream.h"

#include <algorithm>

namespace gapless {

void Stream::End(Disconnect why, bool by_this_side) {
  if (ended) return;
  if (sender) sender->NoteDisconnect(why);
  if (receiver) receiver->NoteDisconnect(why, LastHeard());
  const std::string_view reason = kDisconnectReasonNames.at(Raw(why.reason));
  if (by_this_side) session.environment().Send(session.id(), why.ToGoodbye());
  // A call that never reached a peer is the dialler's to report.
  if (by_this_side || !session.peer().name.empty() || why.reason != DisconnectReason::kLink) {
    session.Report(why.reason != DisconnectReason::kShutdown, "disconnected", {},
                   std::string(reason) + ": " + why.detail);
  }
  session.environment().Close(session.id(), why);
  ended = std::move(why);
}

void Stream::NoteHeard(Instant arrived, size_t bytes) {
  constexpr size_t kLargeMessageBytes = 512;
  if (bytes >= kLargeMessageBytes && last_heard != Instant()) {
    slowness = std::max<Instant::duration>(slowness, arrived - last_heard - kHeartbeatInterval);
  }
  last_heard = arrived;
}

Time Stream::LastHeard() const {
  Environment& environment = session.environment();
  return environment.WallClock() -
         std::chrono::duration_cast<Millis>(environment.Now() - last_heard);
}

uint64_t Stream::Probe() {
  Message message;
  message.mutable_heartbeat()->set_probe(true);
  session.Send(std::move(message));
  return ++probes_sent;
}

}  // namespace gapless
