#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/replication/name_contest.h"
#include "common/replication/receive/receiver.h"
#include "common/replication/send/sender.h"
#include "common/replication/session.h"

namespace gapless {

// One connection. After the peer's Hello it has a sender or a receiver.
struct Stream {
  Stream(Environment& environment, const ReplicationConfig& config, StreamId id,
         StreamOpened opened)
      : session(environment, config, id, std::move(opened)) {}

  // Nothing more is taken or sent, and the node drops the stream at the end of its step.
  void End(Disconnect why, bool by_this_side = true);
  // Asks the peer whether it is still there. Returns the probe's number, counted from 1.
  uint64_t Probe();
  void NoteHeard(Instant arrived, size_t bytes);
  // By the wall clock.
  Time LastHeard() const;

  Session session;
  std::unique_ptr<Sender> sender;
  std::unique_ptr<Receiver> receiver;
  // While it waits to learn whether another run of its parent is still there.
  std::optional<NameContest> contest;
  Instant last_heard;
  // The most by which a large message has come later than a heartbeat would have.
  Instant::duration slowness{};
  uint64_t probes_sent = 0;
  uint64_t probes_answered = 0;
  std::optional<Disconnect> ended;
};

using Streams = std::map<StreamId, Stream>;

}  // namespace gapless
