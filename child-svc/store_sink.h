#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/metrics/metrics_page.h"
#include "common/model/selector.h"
#include "common/model/write_batch.h"
#include "common/runtime/store_runner.h"

namespace gapless::child {

// Writes the batches of all inputs to the child's store, with group commit. Each writer queues its
// batches and then waits for `commit_mutex_`. The holder commits from the front of the queue,
// other writers' batches too, so all that arrive during one sync share the next.
class StoreSink final : public SampleSink {
 public:
  // Rows may have waited for `sync_interval` before they get here, and are still live.
  StoreSink(runtime::StoreRunner& runner, const runtime::ServiceOptions& options,
            std::vector<Selector> priority = {}, Millis sync_interval = {})
      : runner_(runner),
        options_(options),
        priority_(std::move(priority)),
        sync_interval_(sync_interval) {}

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view origin) override;
  std::vector<absl::StatusOr<WriteResult>> WriteAll(std::span<const Request> requests) override;

  // Waits for the commit under way. Later writes fail as unavailable, which senders retry.
  void Close();

  void AddMetrics(metrics::MetricsPage& page) const;

 private:
  struct Waiting {
    Request request;
    std::optional<absl::StatusOr<WriteResult>> result;  // Guarded by `commit_mutex_`.
  };

  struct Counts {
    uint64_t stored = 0;
    uint64_t duplicates = 0;
    std::array<uint64_t, kRefusalCauses> refused{};
  };

  // Removes the oldest batches from `waiting_`, which is not empty: the first, and as many more as
  // fit in kBatchSamples.
  std::vector<Waiting*> TakeGroup() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // It may commit only the first few, and has a result for each of those.
  absl::StatusOr<std::vector<WriteResult>> Commit(const std::vector<Waiting*>& group)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Makes them the oldest of `waiting_` again.
  void PutBack(std::span<Waiting* const> rest) ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  void Count(std::string_view origin, const WriteResult& result);

  runtime::StoreRunner& runner_;
  const runtime::ServiceOptions& options_;
  const std::vector<Selector> priority_;
  const Millis sync_interval_;

  Mutex commit_mutex_
      ABSL_ACQUIRED_BEFORE(mutex_);  // Held by the writer that commits for the group.
  bool is_closed_ ABSL_GUARDED_BY(commit_mutex_) = false;

  mutable Mutex mutex_;
  std::vector<Waiting*> waiting_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Counts, std::less<>> counts_ ABSL_GUARDED_BY(mutex_);
  size_t active_series_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace gapless::child
