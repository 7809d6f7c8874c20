#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/query/query.h"
#include "common/runtime/replicator.h"
#include "parent-svc/forward/live_lane.h"
#include "parent-svc/forward/loss_watch.h"
#include "parent-svc/forward/queue_worker.h"
#include "parent-svc/forward/retry_lane.h"

namespace gapless::forward {

// Feeds one remote-write receiver with all that the parent holds, for as long as it lives.
//
// It is a parent of the parent, within the process. Its own small store has the names of the series
// and how far it has come, and no samples. So it plans, resumes and falls back to ranges as any
// parent does, and a dead receiver costs the parent's replication one full send buffer and no more.
// Each sample behind that progress has been taken by the receiver, or lies in a span of the ledger.
class Forwarder {
 public:
  // `rank` tells apart receivers whose URLs look alike. Nothing is sent before Start.
  static absl::StatusOr<std::unique_ptr<Forwarder>> Open(const runtime::ServiceOptions& parent,
                                                         store::Store& store,
                                                         runtime::Replicator& upstream,
                                                         const ReceiverOptions& receiver,
                                                         size_t rank);
  ~Forwarder();

  const std::string& url() const { return url_; }
  const std::string& subscriber_name() const { return options_.name; }
  const ReceiverLedger& ledger() const { return *ledger_; }
  const ReceiverState& state() const { return state_; }

  void Start();

  // Both are about the child of `query`. The first returns the series that it has queued, and the
  // second the samples that it has given up.
  absl::StatusOr<uint64_t> Resend(const query::Query& query);
  absl::StatusOr<uint64_t> SkipSetAside(const query::Query& query);

 private:
  Forwarder(const runtime::ServiceOptions& parent, store::Store& store,
            runtime::Replicator& upstream, const ReceiverOptions& receiver, size_t rank);

  absl::Status OpenLedger();
  LaneContext context() { return {receiver_, store_, *ledger_, state_, metadata_}; }
  void WakeProtocol();

  const ReceiverOptions receiver_;
  const std::string url_;
  const std::filesystem::path directory_;
  runtime::ServiceOptions options_;
  store::Store& store_;
  runtime::Replicator& upstream_;

  ReceiverState state_;
  MetadataQueue metadata_;
  std::unique_ptr<ReceiverLedger> ledger_;
  std::optional<LossWatch> loss_watch_;
  std::optional<LiveLane> live_;

  std::atomic<bool> is_waking_ = false;
  std::unique_ptr<tables::Disk> disk_;
  std::unique_ptr<runtime::StoreRunner> runner_;
  std::unique_ptr<runtime::Replicator> replicator_;
  std::shared_ptr<const runtime::LocalStream> stream_;
  std::vector<std::unique_ptr<QueueWorker>> workers_;
  std::optional<RetryLane> retries_;
  std::optional<Periodic> watcher_;
};

// Whether `query` chooses the series, or any series of the child for a key without labels.
bool Chooses(const query::Query& query, const SeriesKey& series);

}  // namespace gapless::forward
