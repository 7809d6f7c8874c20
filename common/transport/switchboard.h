#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "common/base/host_port.h"
#include "common/base/mutex.h"
#include "common/transport/client_pipe.h"

namespace gapless::transport {

inline constexpr size_t kMaxStreams = 16384;

struct TargetStatus {
  HostPort address;
  bool is_sibling = false;
  bool connected = false;
  std::string last_error;
};

// Owns a service's replication streams, dials its targets, and keeps both alive from one thread.
// Safe from any thread.
class Switchboard {
 public:
  Switchboard(Inbox& inbox, size_t buffer_bytes);
  ~Switchboard();

  // Call it before there are targets. `access` must outlive Stop.
  void DialWith(const access::Access& access);

  // Makes `call` to these from now on, and hangs up on others to which it has made that call. Each
  // address has the one child that its stream may carry, or "" for any. If that changes, the
  // address is dialled afresh.
  void SetTargets(Call call, const std::map<HostPort, std::string>& wanted);
  // Without a parent's own address among its siblings.
  std::vector<TargetStatus> Targets() const;

  // From now on it keeps `link_bytes`, which is Environment::LinkBytes.
  void CountLinkBytes() { counts_link_bytes_ = true; }
  uint64_t link_bytes() const { return link_bytes_; }
  // For a call that came in, and got no stream.
  void NoteRefusedCall() { link_bytes_ += Pipe::kHandshakeBytes; }
  void DialNothingUntil(Instant until);
  // Ends the pause before each target's next call.
  void DialAtOnce();

  // Takes a call that has come in. False when there are too many, or after Stop.
  using MakePipe =
      std::function<std::shared_ptr<Pipe>(replication::StreamId, Inbox&, size_t buffer_bytes)>;
  bool Adopt(const MakePipe& make);

  void Send(replication::StreamId stream, replication::Message message);
  void Close(replication::StreamId stream, const replication::Disconnect& why);
  void Resume(replication::StreamId stream);

  // Closes every stream, and waits for gRPC to let go of them.
  void Stop();

 private:
  using Callee = std::pair<Call, HostPort>;
  struct Target {
    std::string only_child;
    Redial redial;
    TlsSessions sessions;
    std::shared_ptr<ClientPipe> pipe;
    std::shared_ptr<ClientPipe>
        refused;                       // The last one, while it keeps its connection for the next.
    bool has_lost_connection = false;  // Of such a one, before the present call.
    Instant dial_at;                   // Or, with a pipe, when it was dialled.
    bool skips_pause = false;          // After the present call.
    std::string last_error;
  };

  std::shared_ptr<Pipe> Find(replication::StreamId stream) const;
  void Run();
  // Returns the pipes that have ended.
  std::vector<std::shared_ptr<Pipe>> TickPipes(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteOutcome(const HostPort& address, Target& target, Instant now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Retire(Target& target) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReviewCredentials(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Dials the targets that are due, the longest waiting first. False if it ran out of time, and
  // must rest before it goes on.
  bool DialDue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Inbox& inbox_;
  const size_t buffer_bytes_;
  std::atomic<bool> counts_link_bytes_ = false;
  std::atomic<uint64_t> link_bytes_ = 0;

  mutable Mutex mutex_;
  CondVar changed_;
  std::map<replication::StreamId, std::shared_ptr<Pipe>> pipes_ ABSL_GUARDED_BY(mutex_);
  std::map<Callee, Target> targets_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Pipe>> retired_ ABSL_GUARDED_BY(mutex_);  // For Run to destroy.
  const access::Access* access_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::shared_ptr<const access::Policy> policy_ ABSL_GUARDED_BY(mutex_);  // As last seen.
  Instant dial_from_ ABSL_GUARDED_BY(mutex_);
  Instant held_until_ ABSL_GUARDED_BY(mutex_);
  Instant next_traffic_review_ ABSL_GUARDED_BY(mutex_);
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_) = 0;
  std::minstd_rand random_ ABSL_GUARDED_BY(mutex_){std::random_device()()};
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace gapless::transport
