#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "child-svc/input/row_sink.h"
#include "common/base/mutex.h"

namespace gapless {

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
  // Gives a result for each element.
  using Writer = std::function<std::vector<absl::StatusOr<WriteResult>>(std::span<const Rows>)>;

  WriteQueue(size_t collectors, size_t max_bytes, Writer writer);
  // Writes what is left.
  ~WriteQueue();

  // Waits only while `max_bytes` are queued, and some of them are this collector's.
  void Push(size_t collector, const WriteBatch& row, RowWritten written);

 private:
  struct Lane {
    std::optional<size_t> newest;  // An index into `queued_`.
    WriteBatch spare;              // A row is copied quickest over one like it.
  };

  void Run();

  const size_t max_bytes_;
  const Writer writer_;

  Mutex mutex_;
  CondVar has_work_;
  CondVar has_room_;
  std::vector<Lane> lanes_ ABSL_GUARDED_BY(mutex_);
  std::vector<Rows> queued_ ABSL_GUARDED_BY(mutex_);
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace gapless
