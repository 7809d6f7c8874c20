#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "common/base/backoff.h"
#include "common/base/host_port.h"
#include "common/base/mutex.h"
#include "common/transport/pipe.h"

namespace gapless::transport {

inline constexpr size_t kMaxStreams = 16384;

struct TargetStatus {
  HostPort address;
  bool connected = false;
  std::string last_error;
};

// Owns a service's replication streams, dials its targets, and keeps both alive from one thread.
// Safe from any thread.
class Switchboard {
 public:
  // `dialling_role` is this side's role on the streams that it dials.
  Switchboard(Inbox& inbox, size_t buffer_bytes, replication::Role dialling_role);
  ~Switchboard();

  // Call it before there are targets. `access` must outlive Stop.
  void DialWith(const access::Access& access);

  // Dials these from now on, and hangs up on others.
  void SetTargets(const std::vector<HostPort>& addresses);
  std::vector<TargetStatus> Targets() const;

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
  struct Target {
    Backoff backoff;
    std::shared_ptr<Pipe> pipe;
    Instant dial_at;  // Or, with a pipe, when it was dialled.
    std::string last_error;
  };

  std::shared_ptr<Pipe> Find(replication::StreamId stream) const;
  void Run();
  // Returns the pipes that have ended.
  std::vector<std::shared_ptr<Pipe>> TickPipes(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteOutcome(const HostPort& address, Target& target, Instant now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Dials the targets that are due, the longest waiting first. False if it ran out of time, and
  // must rest before it goes on.
  bool DialDue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Inbox& inbox_;
  const size_t buffer_bytes_;
  const replication::Role dialling_role_;

  mutable Mutex mutex_;
  CondVar changed_;
  std::map<replication::StreamId, std::shared_ptr<Pipe>> pipes_ ABSL_GUARDED_BY(mutex_);
  std::map<HostPort, Target> targets_ ABSL_GUARDED_BY(mutex_);
  const access::Access* access_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Instant dial_from_ ABSL_GUARDED_BY(mutex_);
  Instant next_traffic_review_ ABSL_GUARDED_BY(mutex_);
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_) = 0;
  std::minstd_rand random_ ABSL_GUARDED_BY(mutex_){std::random_device()()};
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace gapless::transport
