#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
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
    bool is_last = false;  // It is the one row that came with RemoveCollector.
  };
  // Returns one result for each Rows.
  using Writer = std::function<std::vector<absl::StatusOr<WriteResult>>(std::span<const Rows>)>;

  struct Options {
    size_t max_bytes = 0;
    // There is one write in each such period of the wall clock, and one more whenever the queue
    // gets an eighth full.
    Millis sync_interval{0};
  };

  WriteQueue(Options options, Writer writer);
  // Writes the rows that are still queued.
  ~WriteQueue();

  // Returns its number. These rise, and none is used twice. A sync waits a little for a collector
  // that `is_awaited`. The calls for one collector must come one at a time.
  size_t AddCollector(bool is_awaited);
  void RemoveCollector(size_t collector, const WriteBatch& last_row);

  // False while the queue holds `max_bytes`, unless this collector has nothing in it. So one large
  // target cannot keep the others from queueing a row.
  bool HasRoomFor(size_t collector);
  void AwaitRoomFor(size_t collector);
  // Takes the row even if there is no room.
  void Push(size_t collector, const WriteBatch& row, RowWritten written);

  // Has the writer called soon, even if there are no rows.
  void Wake();

 private:
  struct CollectorState {
    std::optional<size_t> newest;  // The index in `queued_` of the collector's newest Rows.
    bool is_awaited = false;
  };

  bool HasEnough() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsFullFor(size_t collector) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  WriteBatch TakeSpare(size_t collector) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Run();
  void AwaitSync(Instant period_start) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  const Writer writer_;

  Mutex mutex_;
  CondVar has_work_;
  CondVar has_room_;
  absl::flat_hash_map<size_t, CollectorState> collectors_ ABSL_GUARDED_BY(mutex_);
  size_t next_collector_ ABSL_GUARDED_BY(mutex_) = 0;
  // Batches that have been written, by collector. Its next row usually has the same series, which
  // then need no copy. To any other collector, a batch saves the allocations.
  absl::flat_hash_map<size_t, WriteBatch> spares_ ABSL_GUARDED_BY(mutex_);
  std::vector<Rows> queued_ ABSL_GUARDED_BY(mutex_);
  size_t missing_collectors_ ABSL_GUARDED_BY(mutex_) = 0;  // Awaited, and without a queued row.
  bool is_woken_ ABSL_GUARDED_BY(mutex_) = false;
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace gapless::child
