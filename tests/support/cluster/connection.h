#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <utility>
#include <variant>

#include "tests/support/cluster/observer.h"

namespace gapless {

class Cluster;

// Of each direction.
struct LinkQuality {
  Millis delay{1};
  size_t bytes_per_second = 0;  // 0 is no limit.
};

// One end of a connection. Without a machine, the test itself plays the peer.
class Endpoint {
 public:
  using Event = std::variant<replication::StreamOpened, Packet, replication::Disconnect>;

  Endpoint(Cluster& cluster, replication::StreamId id, Machine* machine, replication::Role role,
           LinkQuality quality)
      : cluster_(cluster), id_(id), machine_(machine), role_(role), quality_(quality) {}

  replication::StreamId id() const { return id_; }
  Machine* machine() const { return machine_; }
  replication::Role role() const { return role_; }
  Endpoint& peer() const { return *peer_; }
  // It has neither closed the stream nor heard of its end.
  bool is_open() const { return is_open_; }

  void Send(const replication::Message& message);
  // The peer hears of it `silence` after all that was sent.
  void Close(Millis silence = {});
  // Loses all that is on its way here, and all that follows. This end finds out after `silence`.
  void Cut(Millis silence);

 private:
  friend class Cluster;
  friend class Machine;

  void Open(Endpoint& peer, bool dialled, bool is_sibling);
  void Carry(Event event, size_t bytes);
  std::optional<Instant> next_arrival() const;
  void Deliver();

  Cluster& cluster_;
  const replication::StreamId id_;
  Machine* const machine_;
  const replication::Role role_;
  const LinkQuality quality_;
  Endpoint* peer_ = nullptr;
  bool is_open_ = true;
  bool is_cut_ = false;
  std::string history_;
  Instant busy_until_;  // Of the link that leads here.
  std::deque<std::pair<Instant, Event>> incoming_;
};

struct FakeConnection {
  void Cut(Millis sender_silence, Millis receiver_silence) {
    sender.Cut(sender_silence);
    receiver.Cut(receiver_silence);
  }

  Endpoint sender;
  Endpoint receiver;
};

}  // namespace gapless
