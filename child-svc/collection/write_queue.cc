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
constexpr size_t kWritesPerSweep = 64;
// Rows that lie further apart may be from either side of a step of the clock.
constexpr Millis kLongestJoinedPause = std::chrono::hours(1);
// While the store takes a batch in, it needs some times the batch's memory.
constexpr size_t kMaxJoinedSamples = kBatchSamples / 4;

// The text of names is held once, however many batches have them.
size_t BytesOfNames(const WriteBatch& batch) {
  size_t bytes = 0;
  for (const auto& [chart, dimension] : batch.series) {
    bytes += chart.packed().size() + dimension.packed().size();
  }
  return bytes;
}

size_t BytesOfLists(const WriteBatch& batch) {
  size_t bytes = batch.series.size() * sizeof(SeriesName);
  for (const WriteBatch::Description& description : batch.descriptions) {
    bytes +=
        sizeof(description) + description.chart.packed().size() + description.metadata.help.size();
  }
  return bytes;
}

bool HasSameSeries(const WriteBatch& batch, const WriteBatch& row) {
  return batch.IsKnownToHave(row.series_version) || batch.series == row.series;
}

bool CanJoin(const WriteBatch& batch, const WriteBatch& row) {
  const bool is_near = batch.samples.empty() || row.samples.empty() ||
                       std::chrono::abs(row.samples.back().point.time -
                                        batch.samples.back().point.time) <= kLongestJoinedPause;
  return is_near && batch.samples.size() + row.samples.size() <= kMaxJoinedSamples &&
         batch.payloads.bytes() + row.payloads.bytes() <= kBatchPayloadBytes;
}

void CopyOver(WriteBatch& copy, const WriteBatch& row) {
  if (!copy.IsKnownToHave(row.series_version)) {
    copy = row;
    return;
  }
  copy.samples = row.samples;
  copy.payloads = row.payloads;
  copy.descriptions = row.descriptions;
}

}  // namespace

WriteQueue::WriteQueue(Options options, Writer writer)
    : options_(options), writer_(std::move(writer)), thread_([this] { Run(); }) {}

WriteQueue::~WriteQueue() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.NotifyOne();
  thread_.join();
}

size_t WriteQueue::AddCollector(bool is_awaited) {
  const MutexLock lock(mutex_);
  collectors_[next_collector_].is_awaited = is_awaited;
  missing_collectors_ += is_awaited ? 1 : 0;
  return next_collector_++;
}

void WriteQueue::RemoveCollector(size_t collector, const WriteBatch& last_row) {
  Rows rows{.collector = collector, .batch = last_row, .is_last = true};
  const size_t bytes = BytesOfNames(last_row) + BytesOfLists(last_row);
  const MutexLock lock(mutex_);
  const CollectorState state = collectors_.extract(collector).mapped();
  missing_collectors_ -= state.is_awaited && !state.newest ? 1 : 0;
  queued_.push_back(std::move(rows));
  queued_bytes_ += bytes;
  has_work_.NotifyOne();
}

// A write of new series takes the store several times their size in memory, so it is kept small.
bool WriteQueue::HasEnough() const { return 8 * queued_bytes_ >= options_.max_bytes; }

bool WriteQueue::IsFullFor(size_t collector) const {
  return queued_bytes_ >= options_.max_bytes && collectors_.at(collector).newest;
}

bool WriteQueue::HasRoomFor(size_t collector) {
  const MutexLock lock(mutex_);
  return !IsFullFor(collector);
}

void WriteQueue::AwaitRoomFor(size_t collector) {
  const MutexLock lock(mutex_);
  while (IsFullFor(collector)) has_room_.Wait(mutex_);
}

void WriteQueue::Push(size_t collector, const WriteBatch& row, RowWritten written) {
  const MutexLock lock(mutex_);
  std::optional<size_t> newest = collectors_.at(collector).newest;
  const bool has_same_series = newest && HasSameSeries(queued_[*newest].batch, row);
  if (has_same_series && CanJoin(queued_[*newest].batch, row)) {
    WriteBatch& batch = queued_[*newest].batch;
    batch.samples.insert(batch.samples.end(), row.samples.begin(), row.samples.end());
    batch.payloads.Add(row.payloads);
    if (!row.descriptions.empty()) batch.descriptions = row.descriptions;
  } else {
    WriteBatch copy = TakeSpare(collector);
    mutex_.Unlock();  // A large target's copy must not delay the others.
    CopyOver(copy, row);
    const size_t bytes = BytesOfLists(copy) + (has_same_series ? 0 : BytesOfNames(copy));
    mutex_.Lock();
    CollectorState& state = collectors_.at(collector);
    queued_bytes_ += bytes;
    missing_collectors_ -= state.is_awaited && !state.newest ? 1 : 0;
    newest = state.newest = queued_.size();
    queued_.push_back({collector, std::move(copy), {}});
  }
  queued_[*newest].written.push_back(std::move(written));
  queued_bytes_ +=
      kBytesPerRow + row.samples.size() * sizeof(WriteBatch::Entry) + row.payloads.bytes();
  // Any other row changes nothing for the thread.
  if (queued_.size() == 1 || missing_collectors_ == 0 || HasEnough()) {
    has_work_.NotifyOne();
  }
}

WriteBatch WriteQueue::TakeSpare(size_t collector) {
  if (auto own = spares_.extract(collector)) return std::move(own.mapped());
  if (spares_.empty()) return {};
  WriteBatch other = std::move(spares_.extract(spares_.begin()).mapped());
  other.series_version = 0;  // Each collector has its own versions.
  return other;
}

void WriteQueue::Wake() {
  const MutexLock lock(mutex_);
  is_woken_ = true;
  has_work_.NotifyOne();
}

void WriteQueue::AwaitSync(Instant period_start) {
  const Instant latest = std::max(period_start, MonotonicNow()) +
                         std::min(options_.sync_interval / 4, kLongestGathering);
  while (!is_stopping_ && !HasEnough()) {
    const Instant due = missing_collectors_ == 0 ? period_start : latest;
    if (MonotonicNow() >= due) return;
    has_work_.WaitUntil(mutex_, due);
  }
}

void WriteQueue::Run() {
  const MutexLock lock(mutex_);
  Instant next_period;
  for (size_t writes = 1;; ++writes) {
    while (queued_.empty() && !is_woken_ && !is_stopping_) has_work_.Wait(mutex_);
    if (queued_.empty() && !is_woken_) return;
    if (const Millis period = options_.sync_interval; !queued_.empty() && period > Millis(0)) {
      AwaitSync(next_period);
      next_period = MonotonicNow() + period - WallNow().time_since_epoch() % period;
    }
    is_woken_ = false;
    std::vector<Rows> taken = std::exchange(queued_, {});
    queued_bytes_ = 0;
    for (const Rows& rows : taken) {
      const auto state = collectors_.find(rows.collector);
      if (state == collectors_.end() || !std::exchange(state->second.newest, {})) continue;
      missing_collectors_ += state->second.is_awaited ? 1 : 0;
    }
    has_room_.NotifyAll();

    mutex_.Unlock();
    const std::vector<absl::StatusOr<WriteResult>> results = writer_(taken);
    for (size_t i = 0; i < taken.size(); ++i) {
      for (const RowWritten& written : taken[i].written) written(taken[i].batch, results[i]);
    }
    // A batch that grew to many rows during a stall is not reused, so that its memory is freed.
    std::erase_if(taken, [](const Rows& rows) { return rows.written.size() != 1; });
    for (Rows& rows : taken) {
      rows.batch.ClearSamples();
      rows.batch.descriptions.clear();
    }
    mutex_.Lock();
    // The spares that no row has taken may be left from a burst.
    if (writes % kWritesPerSweep == 0) spares_.clear();
    for (Rows& rows : taken) spares_[rows.collector] = std::move(rows.batch);
  }
}

}  // namespace gapless::child
