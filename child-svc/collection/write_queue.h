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

// Holds the rows of a child's collectors while the disk is busy, so that a slow sync delays no
// tick. A thread of its own writes all that has gathered at once.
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

  WriteQueue(size_t collectors, size_t max_bytes, Writer writer);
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

  const size_t max_bytes_;
  const Writer writer_;

  Mutex mutex_;
  CondVar has_work_;
  CondVar has_room_;
  std::vector<CollectorState> collectors_ ABSL_GUARDED_BY(mutex_);
  std::vector<Rows> queued_ ABSL_GUARDED_BY(mutex_);
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace gapless::child
