#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/replication/config.h"
#include "common/replication/decision_exchange.h"
#include "common/replication/environment.h"
#include "common/replication/name_contest.h"
#include "common/replication/peer.h"
#include "common/store/store_state.h"

namespace gapless::replication {

class Lender;
class Receiver;
class Sender;

// The protocol's state on one stream: the handshake, compression, probes, and how the stream ended.
// After the peer's Hello, the node gives the session a sender or a receiver.
class Session {
 public:
  Session(Environment& environment, const ReplicationConfig& config, StreamId id,
          StreamOpened opened);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  StreamId id() const { return id_; }
  Role role() const { return opened_.role; }
  bool is_sibling() const { return opened_.is_sibling; }
  bool MayDelete(std::string_view child) const {
    return !opened_.may_delete || opened_.may_delete(child);
  }
  bool dialled() const { return opened_.dialled; }
  const std::string& address() const { return opened_.address; }
  // The address that was dialled, or else the peer's name. Its next connection will have the same.
  const std::string& route() const { return dialled() ? address() : peer_.name; }
  // Whether the same side dialled the same address for both sessions. A second session with one run
  // of a peer is a reconnect if so, and otherwise a second route to that peer.
  bool HasSameRoute(const Session& other) const;
  const std::string& only_child() const { return opened_.only_child; }
  bool MayCarry(std::string_view child) const {
    return only_child().empty() || only_child() == child;
  }

  // The name is empty until the peer's Hello.
  const Peer& peer() const { return peer_; }
  void SendHello(const store::StoreState& store_state, bool offer_compression);
  // Returns why the session must end, if the Hello is malformed or the peer cannot be ours.
  std::optional<Disconnect> HandleHello(const v1::Hello& hello, const store::StoreState& own);

  // At most one of these is set.
  Sender* sender() const { return sender_.get(); }
  Receiver* receiver() const { return receiver_.get(); }
  Lender* lender() const { return lender_.get(); }
  void Start(std::unique_ptr<Lender> lender);
  void Start(std::unique_ptr<Sender> sender);
  void Start(std::unique_ptr<Receiver> receiver);
  // Open while this session waits to learn whether another run of its parent is still there.
  NameContest& parent_contest() { return parent_contest_; }

  DecisionExchange& decisions() { return decisions_; }

  // Returns the size on the wire.
  size_t Send(Message message, bool is_link_thin = false);
  // Decompresses `message` in place, if it is compressed.
  absl::Status Unwrap(Message& message);
  bool is_compressed() const { return offers_compression_ && peer_takes_compression_; }
  bool compressor_failed() const { return compressor_failed_; }

  // Asks the peer whether it is still there. Returns the probe's number, counted from 1.
  uint64_t Probe();
  bool HasAnswered(uint64_t probe) const { return probes_answered_ >= probe; }
  void HandleHeartbeat(const v1::Heartbeat& heartbeat);
  void NoteHeard(const MessageReceived& received);
  Instant last_heard() const { return last_heard_; }
  // When the peer has promised to be heard again.
  Instant hear_by() const { return hear_by_; }
  // `last_heard` by the wall clock.
  Time LastContact() const;
  // The most by which a large message has come later than was promised.
  Instant::duration slowness() const { return slowness_; }
  // The bytes that have arrived and that the node has yet to see.
  size_t WaitingBytes() const { return environment_.Waiting(id_); }

  // Logs `notice` with the peer's name and address.
  void Report(Notice notice) const;

  // Nothing more is handled or sent, and the node drops the session at the end of its step.
  void End(Disconnect why, bool by_this_side = true);
  const std::optional<Disconnect>& ended() const { return ended_; }

 private:
  absl::Status ReadPeer(const v1::Hello& hello);

  Environment& environment_;
  const ReplicationConfig& config_;
  const StreamId id_;
  const StreamOpened opened_;
  Peer peer_;
  std::optional<Disconnect> ended_;

  bool offers_compression_ = false;
  bool peer_takes_compression_ = false;
  bool compressor_failed_ = false;
  std::string history_;  // For compression. Only a sender's messages join it.

  Instant last_heard_;
  Instant hear_by_;
  Instant::duration slowness_{};
  uint64_t probes_sent_ = 0;
  uint64_t probes_answered_ = 0;
  NameContest parent_contest_;
  DecisionExchange decisions_;

  std::unique_ptr<Sender> sender_;
  std::unique_ptr<Receiver> receiver_;
  std::unique_ptr<Lender> lender_;
};

using Sessions = std::map<StreamId, Session>;

}  // namespace gapless::replication
