#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/replication/compression.h"
#include "common/replication/protocol.h"

// All that the protocol knows of the world around it.
namespace gapless::replication {

enum class StreamId : uint64_t {};

enum class Role : uint8_t { kSender, kReceiver };

enum class DisconnectReason : uint8_t {
  kLink,
  kTimeout,
  kShutdown,
  kReplaced,
  kRefused,
  kProtocol,
  kCompression,
  kStore,
  kSchedule,
};

// The values of the `reason` label, in the order of DisconnectReason.
inline constexpr std::array<std::string_view, 9> kDisconnectReasonNames{
    "link",     "timeout",     "shutdown", "replaced", "refused",
    "protocol", "compression", "store",    "schedule"};

// The detail with which a parent ends a call to itself, as one of its own siblings.
inline constexpr std::string_view kOwnAddress = "it is this parent's own address";

struct Disconnect {
  // The message that tells the peer why.
  Message ToGoodbye() const;
  // The peer's own account.
  static Disconnect From(const v1::Goodbye& goodbye);

  DisconnectReason reason{};
  std::string detail;
  Millis back_in{0};  // For kSchedule: nobody dials before then.
};

struct StreamOpened {
  Role role{};
  std::string address;
  bool dialled = false;  // By this side.
  // The one child that the peer's credential is for. Every child, when empty.
  std::string only_child;
  // The stream is between siblings. The receiver asks, and the sender lends.
  bool is_sibling = false;
  // Whether the peer may pass on a deletion of a child's samples. It always may, when this is
  // empty.
  std::function<bool(std::string_view child)> may_delete;
};

struct MessageReceived {
  Message message;
  size_t bytes = 0;
  Instant arrived;
};

// Nothing follows for a stream after its Disconnect.
struct StreamEvent {
  StreamId stream{};
  std::variant<StreamOpened, MessageReceived, Disconnect> what;
};

// Something that an operator would want in the log.
struct Notice {
  bool is_fault = false;
  std::string_view message;
  std::string_view peer;
  std::string_view address;
  std::string_view child;
  std::string_view detail;
};

// The earlier of two times, where an empty one means never.
inline std::optional<Instant> Earlier(std::optional<Instant> a, std::optional<Instant> b) {
  return a && b ? std::min(a, b) : std::max(a, b);
}

class Clocks {
 public:
  virtual ~Clocks() = default;

  virtual Instant Now() = 0;
  virtual Time WallClock() = 0;
};

// Calls about different streams may come side by side. See Node.
class Environment : public Clocks {
 public:
  // Delivers in order, or breaks the stream. It never waits.
  virtual void Send(StreamId stream, Message message) = 0;
  // Ends the stream soon after what was sent. Its later events are ignored.
  virtual void Close(StreamId stream, const Disconnect& why) = 0;
  // The bytes that have arrived on the stream and are yet to be handed over.
  virtual size_t Waiting(StreamId stream) = 0;

  // All that the streams have ever put on the link or taken off it, with headers and handshakes.
  // It may be a second out of date, and is asked for only under a budget.
  virtual uint64_t LinkBytes() = 0;

  virtual void Report(const Notice& notice) = 0;

  // Hashing a history would hold up live rows, so another thread handles digest messages. Its own
  // go out through Node::SendDigest.
  virtual void HandleDigest(StreamId stream, Message message) = 0;

  virtual absl::StatusOr<std::string> Compress(std::string_view bytes, std::string_view history) {
    return ZstdCompress(bytes, history);
  }
};

}  // namespace gapless::replication
