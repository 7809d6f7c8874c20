#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "common/base/mutex.h"
#include "common/replication/node.h"
#include "common/runtime/local_stream.h"
#include "common/runtime/store_runner.h"
#include "common/transport/switchboard.h"

namespace gapless::runtime {

// A forwarder reads the store as a parent would, under a name that starts like this.
inline constexpr std::string_view kForwardPrefix = "forward:";

struct ServiceStatus : replication::NodeStatus {
  std::vector<replication::ChannelStatus> forwards;  // Left out of `parents`.
};

// Runs the protocol for all of a service's streams on one thread, so that whatever arrives during
// one sync shares the next. Safe from any thread.
class Replicator final : private replication::Environment {
 public:
  // Called on the protocol's thread, so it must not block.
  using DigestHandler = std::function<void(replication::StreamId, replication::Message)>;

  Replicator(StoreRunner& runner, const ServiceOptions& options, DigestHandler handle_digest);
  ~Replicator() override;

  transport::Switchboard& switchboard() { return switchboard_; }

  replication::PresenceBoard& board() { return node_.board(); }
  // Switchboard::SetTargets, which also brings the board up to date soon.
  void SetTargets(transport::Call call, const std::map<HostPort, std::string>& wanted);

  // Opens a stream within this process, by which this side receives from `sender`.
  std::shared_ptr<const LocalStream> ReceiveFrom(Replicator& sender);

  // Runs `task` on the protocol's thread, after it has caught up with the store. The result is
  // an error if the replicator stops first.
  std::future<absl::Status> Post(std::function<absl::Status(replication::Node&)> task);

  // Node::ExchangeNotes, for which it waits.
  std::vector<replication::Note> ExchangeNotes(replication::NoteTopic topic,
                                               std::span<const replication::Note> notes);

  // A fresh status, or the last one if the disk keeps the protocol's thread waiting.
  std::shared_ptr<const ServiceStatus> Status();

  // Says goodbye on every stream, and waits for them to end.
  void Stop();

 private:
  struct Task {
    std::function<absl::Status(replication::Node&)> run;
    std::promise<absl::Status> done;
  };

  void Run();
  absl::Status RefreshStatus(replication::Node& node);
  void PostUnanswered();
  // Returns whether it put any back.
  bool PutBackWhatLacksRoom(std::vector<replication::StreamEvent>& events);
  void Keep(const std::shared_ptr<LocalStream>& stream);
  std::shared_ptr<LocalStream> FindLocal(replication::StreamId stream);

  Instant Now() override;
  Time WallClock() override;
  void Send(replication::StreamId stream, replication::Message message) override;
  void Close(replication::StreamId stream, const replication::Disconnect& why) override;
  size_t Waiting(replication::StreamId stream) override;
  uint64_t LinkBytes() override { return switchboard_.link_bytes(); }
  void Report(const replication::Notice& notice) override;
  void HandleDigest(replication::StreamId stream, replication::Message message) override;

  StoreRunner& runner_;
  const DigestHandler handle_digest_;
  transport::Inbox inbox_;
  transport::Switchboard switchboard_;
  replication::Node node_;
  bool knows_siblings_ = false;  // Only the protocol's thread uses it.

  Mutex mutex_;
  std::vector<Task> tasks_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<LocalStream>> local_streams_ ABSL_GUARDED_BY(mutex_);
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;

  Mutex status_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::shared_ptr<const ServiceStatus> status_ ABSL_GUARDED_BY(status_mutex_);
  std::shared_future<absl::Status> status_refreshed_ ABSL_GUARDED_BY(status_mutex_);

  std::thread thread_;
};

}  // namespace gapless::runtime
