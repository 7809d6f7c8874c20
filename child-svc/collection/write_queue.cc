#include "child-svc/collection/write_queue.h"

#include <algorithm>
#include <utility>

#include "common/base/clock.h"

namespace gapless::child {
namespace {

// An estimate of the memory that a row's callback takes.
constexpr size_t kBytesPerRow = 256;
// Collectors tick together. A sync waits this long for the slower ones, which otherwise take the
// next.
constexpr Millis kLongestGathering{250};
// Rows that lie further apart may be from either side of a step of the clock.
constexpr Millis kLongestJoinedPause = std::chrono::hours(1);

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
  const bool is_near = batch.samples.empty() || row.samples.empty() ||
                       std::chrono::abs(row.samples.back().point.time -
                                        batch.samples.back().point.time) <= kLongestJoinedPause;
  return is_near && batch.samples.size() + row.samples.size() <= kBatchSamples &&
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

WriteQueue::WriteQueue(Options options, Writer writer)
    : options_(options),
      writer_(std::move(writer)),
      collectors_(options.collectors),
      thread_([this] { Run(); }) {}

WriteQueue::~WriteQueue() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.NotifyOne();
  thread_.join();
}

void WriteQueue::Push(size_t collector, const WriteBatch& row, RowWritten written) {
  const MutexLock lock(mutex_);
  CollectorState& state = collectors_.at(collector);
  while (queued_bytes_ >= options_.max_bytes && state.newest) has_room_.Wait(mutex_);
  if (state.newest && CanJoin(queued_[*state.newest].batch, row)) {
    WriteBatch& batch = queued_[*state.newest].batch;
    batch.samples.insert(batch.samples.end(), row.samples.begin(), row.samples.end());
  } else {
    WriteBatch copy = std::exchange(state.spare, {});
    mutex_.Unlock();  // A large target's copy must not delay the others.
    CopyOver(copy, row);
    const size_t bytes = BytesBesideSamples(copy);
    mutex_.Lock();
    queued_bytes_ += bytes;
    queued_collectors_ += state.newest ? 0 : 1;
    state.newest = queued_.size();
    queued_.push_back({collector, std::move(copy), {}});
  }
  queued_[*state.newest].written.push_back(std::move(written));
  queued_bytes_ += kBytesPerRow + row.samples.size() * sizeof(WriteBatch::Entry);
  has_work_.NotifyOne();
}

void WriteQueue::AwaitSync(Instant period_start) {
  const Instant latest = std::max(period_start, MonotonicNow()) +
                         std::min(options_.sync_interval / 4, kLongestGathering);
  while (!is_stopping_ && 2 * queued_bytes_ < options_.max_bytes) {
    const Instant due = queued_collectors_ == collectors_.size() ? period_start : latest;
    if (MonotonicNow() >= due) return;
    has_work_.WaitUntil(mutex_, due);
  }
}

void WriteQueue::Run() {
  const MutexLock lock(mutex_);
  for (Instant next_period;;) {
    while (queued_.empty() && !is_stopping_) has_work_.Wait(mutex_);
    if (queued_.empty()) return;
    AwaitSync(next_period);
    if (const Millis period = options_.sync_interval; period > Millis(0)) {
      next_period = MonotonicNow() + period - WallNow().time_since_epoch() % period;
    }
    std::vector<Rows> taken = std::exchange(queued_, {});
    queued_bytes_ = queued_collectors_ = 0;
    for (CollectorState& state : collectors_) state.newest.reset();
    has_room_.NotifyAll();

    mutex_.Unlock();
    const std::vector<absl::StatusOr<WriteResult>> results = writer_(taken);
    for (size_t i = 0; i < taken.size(); ++i) {
      for (const RowWritten& written : taken[i].written) written(taken[i].batch, results[i]);
    }
    mutex_.Lock();
    for (Rows& rows : taken) {
      // A batch that grew to many rows during a stall is not reused, so that its memory is freed.
      if (rows.written.size() == 1) collectors_[rows.collector].spare = std::move(rows.batch);
    }
  }
}

}  // namespace gapless::child
