#pragma once

#include <cstddef>
#include <string>

#include "common/replication/config.h"
#include "common/replication/environment.h"
#include "common/store/store_state.h"

namespace gapless {

// What the other side said of itself, and what the two have in common.
struct Peer {
  std::string name;
  StoreId store_id{};
  History runs;  // Not empty.
  Time clock;
  Millis clock_skew{0};
  size_t buffer_bytes = 0;
  bool can_backfill = false;
  bool can_digest = false;
  std::string dialled_address;

  RunId run_id() const { return runs.back().id; }
};

// One stream's handshake and compression.
class Session {
 public:
  Session(Environment& environment, const ReplicationConfig& config, StreamId id,
          StreamOpened opened)
      : environment_(environment), config_(config), id_(id), opened_(std::move(opened)) {}

  Environment& environment() const { return environment_; }
  const ReplicationConfig& config() const { return config_; }
  StreamId id() const { return id_; }
  Role role() const { return opened_.role; }
  bool dialled() const { return opened_.dialled; }
  const std::string& address() const { return opened_.address; }
  // Two streams of one run are a reconnect if this holds, and else two ways to the same peer.
  bool GoesTheWayOf(const Session& other) const {
    return dialled() == other.dialled() &&
           (dialled() ? address() == other.address()
                      : peer_.dialled_address == other.peer_.dialled_address);
  }
  const std::string& only_child() const { return opened_.only_child; }
  bool MayCarry(std::string_view child) const {
    return only_child().empty() || only_child() == child;
  }
  // Its name is empty before the peer's Hello.
  const Peer& peer() const { return peer_; }

  bool is_compressed() const { return offers_compression_ && peer_takes_compression_; }
  bool compressor_failed() const { return compressor_failed_; }

  void SendHello(const StoreState& store_state, bool offer_compression);
  // FailedPrecondition for a peer that is sound, but cannot be ours.
  absl::Status HandleHello(const v1::Hello& hello, StoreId own_id);

  // Returns the size on the wire.
  size_t Send(Message message);
  // Decompresses `message` in place, if it is compressed.
  absl::Status Unwrap(Message& message) const;

  void Report(bool is_fault, std::string_view message, std::string_view child = {},
              std::string_view detail = {}) const {
    environment_.Report({is_fault, message, peer_.name, address(), child, detail});
  }

 private:
  Environment& environment_;
  const ReplicationConfig& config_;
  const StreamId id_;
  const StreamOpened opened_;
  Peer peer_;
  bool offers_compression_ = false;
  bool peer_takes_compression_ = false;
  bool compressor_failed_ = false;
};

}  // namespace gapless
