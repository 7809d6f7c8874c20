#include "child-svc/collection/write_queue.h"

#include <utility>

namespace gapless {
namespace {

// For a row's callback and what that holds.
constexpr size_t kBytesPerRow = 256;

size_t BytesBesideSamples(const WriteBatch& batch) {
  size_t bytes = 0;
  for (const SeriesName& name : batch.series) {
    bytes += sizeof(name) + name.chart.packed().size() + name.dimension.packed().size();
  }
  for (const WriteBatch::Description& description : batch.descriptions) {
    bytes +=
        sizeof(description) + description.chart.packed().size() + description.metadata.help.size();
  }
  return bytes;
}

bool CanJoin(const WriteBatch& batch, const WriteBatch& row) {
  return batch.samples.size() + row.samples.size() <= kBatchSamples &&
         (batch.IsKnownToHave(row.series_version) || batch.series == row.series);
}

void CopyOver(WriteBatch& copy, const WriteBatch& row) {
  if (!copy.IsKnownToHave(row.series_version)) {
    copy = row;
    return;
  }
  copy.samples = row.samples;
  copy.descriptions = row.descriptions;
}

}  // namespace

WriteQueue::WriteQueue(size_t collectors, size_t max_bytes, Writer writer)
    : max_bytes_(max_bytes),
      writer_(std::move(writer)),
      lanes_(collectors),
      thread_([this] { Run(); }) {}

WriteQueue::~WriteQueue() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void WriteQueue::Push(size_t collector, const WriteBatch& row, RowWritten written) {
  std::unique_lock lock(mutex_);
  Lane& lane = lanes_.at(collector);
  has_room_.wait(lock, [&] { return queued_bytes_ < max_bytes_ || !lane.newest; });
  if (lane.newest && CanJoin(queued_[*lane.newest].batch, row)) {
    WriteBatch& batch = queued_[*lane.newest].batch;
    batch.samples.insert(batch.samples.end(), row.samples.begin(), row.samples.end());
  } else {
    WriteBatch copy = std::exchange(lane.spare, {});
    lock.unlock();  // A large target's copy must not delay the others.
    CopyOver(copy, row);
    const size_t bytes = BytesBesideSamples(copy);
    lock.lock();
    queued_bytes_ += bytes;
    lane.newest = queued_.size();
    queued_.push_back({collector, std::move(copy), {}});
  }
  queued_[*lane.newest].written.push_back(std::move(written));
  queued_bytes_ += kBytesPerRow + row.samples.size() * sizeof(WriteBatch::Entry);
  has_work_.notify_one();
}

void WriteQueue::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return !queued_.empty() || is_stopping_; });
    if (queued_.empty()) return;
    std::vector<Rows> taken = std::exchange(queued_, {});
    queued_bytes_ = 0;
    for (Lane& lane : lanes_) lane.newest.reset();
    has_room_.notify_all();

    lock.unlock();
    const std::vector<absl::StatusOr<WriteResult>> results = writer_(taken);
    for (size_t i = 0; i < taken.size(); ++i) {
      for (const RowWritten& written : taken[i].written) written(taken[i].batch, results[i]);
    }
    lock.lock();
    for (Rows& rows : taken) {
      // A joined batch has room for many rows, which would stay in use after the stall.
      if (rows.written.size() == 1) lanes_[rows.collector].spare = std::move(rows.batch);
    }
  }
}

}  // namespace gapless
