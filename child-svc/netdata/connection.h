#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "child-svc/netdata/key_file.h"
#include "child-svc/netdata/roster.h"
#include "child-svc/netdata/socket.h"
#include "common/access/access.h"

namespace gapless::child::netdata {

// Why an agent was not let in, and the values of the `cause` label.
enum class Rejection : uint8_t { kHandshake, kKey, kDuplicate, kLimit };
inline constexpr auto kRejectionNames =
    std::to_array<std::string_view>({"handshake", "key", "duplicate", "limit"});

// What all connections of a listener share.
struct Shared {
  Destination destination;
  access::Access& access;
  KeyFile keys;
  Roster roster;
  std::array<std::atomic<uint64_t>, kRejectionNames.size()> rejections{};
};

// Takes one peer through the handshake, and then moves bytes between its socket and its Session.
class Connection {
 public:
  static constexpr Millis kHandshakeTimeout = std::chrono::seconds(10);
  static constexpr Millis kStallTimeout = std::chrono::seconds(60);
  static constexpr Millis kIdleTimeout = std::chrono::minutes(6);

  Connection(FileDescriptor fd, Shared& shared) : socket_(std::move(fd)), shared_(shared) {}

  // Returns when the connection has ended.
  void Run();

  // These are safe from any thread.
  void Cut();
  bool has_shown_key() const { return has_shown_key_; }
  bool is_cut() const { return is_cut_; }

 private:
  absl::StatusOr<Handshake> ReadHandshake(Instant deadline);
  void Reject(Rejection rejection, std::string_view answer);
  void Serve(const Handshake& handshake);
  absl::Status Pump(Session& session, Roster::Seat& seat, const std::string& key);
  absl::Status WriteWhenPossible(Session& session, const Agent& agent);

  Socket socket_;
  Shared& shared_;
  std::atomic<bool> has_shown_key_ = false;
  std::atomic<bool> is_cut_ = false;
};

}  // namespace gapless::child::netdata
