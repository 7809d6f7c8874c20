#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/mutex.h"
#include "common/runtime/replicator.h"
#include "common/verify/remote.h"

namespace gapless::runtime {

// Carries Verify's questions and answers over the replication streams. A parent's questions are
// answered on a thread of its own, since hashing a history takes far longer than live rows can
// wait.
class DigestExchange final : public verify::Peers {
 public:
  explicit DigestExchange(store::Store& store) : store_(store) {}
  ~DigestExchange() override { Stop(); }

  // Before any stream opens. `replicator` must live until Stop.
  void Start(Replicator& replicator) { replicator_ = &replicator; }
  void Stop();

  // A message that came by `stream`. It never blocks.
  void Handle(replication::StreamId stream, replication::Message message);

  absl::StatusOr<std::unique_ptr<verify::Remote>> Connect(
      const std::string& child, std::function<bool()> is_cancelled) override;
  std::vector<std::unique_ptr<verify::Remote>> ConnectSiblings(
      const std::string& child, std::function<bool()> is_cancelled) override;

 private:
  class StreamRemote;

  using RequestKey = std::pair<replication::StreamId, uint64_t>;

  void Serve();
  // Waits for a parent's request. Empty at a stop.
  std::optional<std::pair<replication::StreamId, v1::DigestRequest>> NextRequest();
  // Numbers a request of this side's, and keeps a place for the reply until RemoveReply.
  RequestKey ExpectReply(replication::StreamId stream);
  bool WaitForReply(RequestKey key, Millis timeout);
  std::optional<v1::DigestReply> RemoveReply(RequestKey key);
  // False at a stop.
  bool Pause(Millis pause);
  absl::StatusOr<size_t> Send(replication::StreamId stream, replication::Message message);

  store::Store& store_;
  Replicator* replicator_ = nullptr;

  Mutex mutex_;
  CondVar changed_;
  std::deque<std::pair<replication::StreamId, v1::DigestRequest>> requests_ ABSL_GUARDED_BY(mutex_);
  std::map<RequestKey, std::optional<v1::DigestReply>> awaited_ ABSL_GUARDED_BY(mutex_);
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<bool> is_stopping_ = false;
  std::thread worker_;  // Started by the first request, and never after a stop.
};

}  // namespace gapless::runtime
