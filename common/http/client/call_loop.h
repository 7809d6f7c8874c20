#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "common/base/file_descriptor.h"
#include "common/http/client/call.h"
#include "common/http/client/kept_connection.h"

namespace gapless::http {

// Runs any number of calls on the one thread that owns it. A call that waits costs no time. A reply
// of any code is a success, and no error shows a secret.
//
// A GET follows redirects, and only the endpoint's own origin gets its credentials and headers. A
// POST follows 307 and 308 likewise, but not from https to http. Any other redirect is the reply,
// since it would turn the call into a GET.
class CallLoop {
 public:
  // The reply's body is not yet decoded, since that would delay the other calls.
  using Done = std::function<void(absl::StatusOr<HttpReply>)>;

  // A body up to this size never waits for room.
  static constexpr uint64_t kSmallBodyBytes = 64 * kKiB;

  // Once the bodies of its calls have `max_held_bytes`, the larger ones wait, and one goes on.
  explicit CallLoop(uint64_t max_held_bytes = std::numeric_limits<uint64_t>::max());
  CallLoop(const CallLoop&) = delete;
  CallLoop& operator=(const CallLoop&) = delete;
  ~CallLoop();

  // A connection has one call at a time. With a `body` it is a POST. That, `endpoint` and
  // `connection` must last until End. `done` is called once, from Run or from here.
  void Start(const HttpEndpoint& endpoint, KeptConnection& connection, HttpCall call,
             std::optional<std::string_view> body, Done done);
  // Must follow each Start. It breaks off a call that is not done, and frees the room of its body.
  void End(const KeptConnection& connection);

  // Waits until something happens, at most until `deadline`, and deals with it.
  void Run(Instant deadline);
  // From any thread. Ends the wait of the present Run, or of the next.
  void Wake();

 private:
  struct Call;

  static int OnSocket(void* easy, int socket, int what, void* self, void* data);
  static int OnTimer(void* multi, long millis, void* self);

  void Send(Call& call);
  static void Finish(Call& call, absl::StatusOr<HttpReply> reply);
  void FinishRequests();
  bool Admit(Call& call, size_t bytes);

  const uint64_t max_held_bytes_;
  FileDescriptor poller_;
  FileDescriptor alarm_;
  void* multi_ = nullptr;
  std::optional<Instant> timer_;
  absl::flat_hash_map<const KeptConnection*, std::unique_ptr<Call>> calls_;
  uint64_t held_bytes_ = 0;
  // The one call that may go past the limit. Otherwise all might wait for each other.
  const Call* overdrawn_ = nullptr;
  std::vector<Call*> paused_;
};

}  // namespace gapless::http
