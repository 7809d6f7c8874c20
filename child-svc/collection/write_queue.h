#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "child-svc/input/row_sink.h"
#include "common/base/mutex.h"

namespace gapless::child {

// Holds the rows of a child's collectors until their next sync, so that they share it, and a slow
// one delays no tick. A thread of its own writes all that has gathered at once.
class WriteQueue {
 public:
  // Rows of one collector that have the same series.
  struct Rows {
    size_t collector = 0;
    WriteBatch batch;
    std::vector<RowWritten> written;
  };
  // Returns one result for each Rows.
  using Writer = std::function<std::vector<absl::StatusOr<WriteResult>>(std::span<const Rows>)>;

  struct Options {
    size_t collectors = 0;
    size_t max_bytes = 0;
    // There is one write in each such period of the wall clock, unless the queue gets half full.
    Millis sync_interval{0};
  };

  WriteQueue(Options options, Writer writer);
  // Writes the rows that are still queued.
  ~WriteQueue();

  // Blocks while the queue holds `max_bytes`, unless this collector has nothing in it. So one large
  // target cannot keep the others from queueing a row.
  void Push(size_t collector, const WriteBatch& row, RowWritten written);

 private:
  struct CollectorState {
    std::optional<size_t> newest;  // The index in `queued_` of the collector's newest Rows.
    // A batch that has been written. The next row usually has the same series, so reusing the batch
    // saves copying them.
    WriteBatch spare;
  };

  void Run();
  void AwaitSync(Instant period_start) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  const Writer writer_;

  Mutex mutex_;
  CondVar has_work_;
  CondVar has_room_;
  std::vector<CollectorState> collectors_ ABSL_GUARDED_BY(mutex_);
  std::vector<Rows> queued_ ABSL_GUARDED_BY(mutex_);
  size_t queued_collectors_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace gapless::child
