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
#include "parent-svc/forward/sharing/identity.h"
#include "parent-svc/forward/sharing/store_books.h"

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
                                                         runtime::StoreRunner& runner,
                                                         runtime::Replicator& upstream,
                                                         const ReceiverOptions& receiver,
                                                         size_t rank);
  ~Forwarder();

  const std::string& url() const { return url_; }
  const std::string& subscriber_name() const { return options_.name; }
  const std::string& parent_name() const { return parent_name_; }
  // Whether it would now request any of the child's past that it lacks.
  bool AsksFor(std::string_view child) const { return live_->QueueOf(child).has_room; }
  const ReceiverLedger& ledger() const { return *ledger_; }
  const ReceiverState& state() const { return state_; }

  // Null unless siblings may have the same receiver.
  Share* share() const { return share_.get(); }
  // By which siblings know the receiver. It is 0 while they cannot.
  uint64_t identity() const { return identity_; }
  bool is_failing() const { return ledger_->has_fault() || !state_.stats().fault.empty(); }

  void Start();
  void WakeProtocol();
  // Returns once the live rows that are under way have been dealt with, or at `deadline`.
  void AwaitLiveRows(Instant deadline);

  // Both are about the child of `query`. The first returns the series that it has queued, and the
  // second the samples that it has given up.
  absl::StatusOr<uint64_t> Resend(const query::Query& query);
  absl::StatusOr<uint64_t> SkipSetAside(const query::Query& query);

 private:
  Forwarder(const runtime::ServiceOptions& parent, store::Store& store,
            runtime::Replicator& upstream, const ReceiverOptions& receiver, size_t rank);

  absl::Status OpenLedger();
  absl::Status OpenShare(const runtime::ServiceOptions& parent, runtime::StoreRunner& runner);
  LaneContext context() {
    return {receiver_, store_, *ledger_, state_, metadata_, *deletions_, share_};
  }
  void Audit();

  const ReceiverOptions receiver_;
  const std::string parent_name_;
  const std::string url_;
  const std::filesystem::path directory_;
  runtime::ServiceOptions options_;
  store::Store& store_;
  runtime::Replicator& upstream_;

  ReceiverState state_;
  ReceiverMetadata metadata_{receiver_.protocol};
  std::unique_ptr<ReceiverLedger> ledger_;
  std::optional<LossWatch> loss_watch_;
  std::optional<DeletionWatch> deletions_;
  std::optional<LiveLane> live_;

  std::atomic<bool> is_waking_ = false;
  std::unique_ptr<tables::Disk> disk_;
  std::unique_ptr<runtime::StoreRunner> runner_;
  std::optional<StoreBooks> books_;
  std::unique_ptr<Share> share_;
  ReceiverIdentity identity_source_{receiver_};
  std::atomic<uint64_t> identity_ = 0;
  std::unique_ptr<runtime::Replicator> replicator_;
  std::shared_ptr<const runtime::LocalStream> stream_;
  std::vector<std::unique_ptr<QueueWorker>> workers_;
  std::optional<RetryLane> retries_;
  std::optional<Periodic> watcher_;
  Instant next_survey_;
  Instant next_audit_;
  std::optional<Periodic> auditor_;
};

// Whether `query` chooses the series, or any series of the child for a key without labels.
bool Chooses(const query::Query& query, const SeriesKey& series);

}  // namespace gapless::forward
