#include "common/query/read_memory.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/process/memory.h"

namespace gapless::query {
namespace {

constexpr uint64_t kOtherReadsBytes = 64 * kMiB;
// In an answer of samples, with room for their labels. Noise takes about 12.
constexpr uint64_t kAnswerBytesPerSample = 16;
constexpr Millis kLongWait = std::chrono::seconds(5);
constexpr Millis kCallerCheckInterval{250};
constexpr size_t kTrimFromBytes = 4 * kMiB;

}  // namespace

ReadMemory::Limits ReadMemory::Limits::For(size_t max_samples, uint64_t process_bytes) {
  const uint64_t total = std::min<uint64_t>(process_bytes, SIZE_MAX) / 2;
  const uint64_t others = std::min(kOtherReadsBytes, total / 2);
  const uint64_t answer =
      max_samples == 0
          ? total
          : std::min<uint64_t>(max_samples, total / kAnswerBytesPerSample) * kAnswerBytesPerSample;
  return {.one_read = static_cast<size_t>(std::clamp(answer, others, total - others)),
          .other_reads = static_cast<size_t>(others)};
}

ReadMemory::Usage ReadMemory::usage() const {
  const std::scoped_lock lock(mutex_);
  return {total_, limits_.one_read + limits_.other_reads, waiters_.size()};
}

bool ReadMemory::is_short() const {
  const std::scoped_lock lock(mutex_);
  return !waiters_.empty() && MonotonicNow() - waiters_.front().since >= kLongWait;
}

void ReadMemory::Close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

absl::Status ReadMemory::Take(Read& read, size_t bytes) {
  std::unique_lock lock(mutex_);
  if (bytes > limits_.one_read - read.bytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the read needs more than the ", limits_.one_read / kMiB,
                     "MiB of memory that one may take; ask for fewer series or a shorter time, or "
                     "raise --max-read-samples and the service's memory"));
  }
  Set(read, read.bytes, /*is_spare=*/false);
  const size_t wanted = read.bytes + bytes;
  const bool is_small = wanted <= limits_.other_reads / 16;
  const size_t room = is_small ? limits_.other_reads : limits_.other_reads / 4 * 3;
  const auto place = waiters_.insert(waiters_.end(), {MonotonicNow(), is_small});
  const auto is_next = [&] {
    return std::ranges::find(waiters_, is_small, &Waiter::is_small) == place;
  };
  const absl::Cleanup leave = [&] {
    if (is_next()) changed_.notify_all();
    waiters_.erase(place);
  };
  while (!is_closed_) {
    if (read.bytes == largest() ||
        (is_next() && total_ + bytes - std::max(wanted, largest()) <= room)) {
      Set(read, wanted, /*is_spare=*/false);
      return absl::OkStatus();
    }
    if (MonotonicNow() - place->since >= limits_.wait) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the read waited ", FormatDuration(limits_.wait),
                       " for memory that other reads hold; try again"));
    }
    changed_.wait_for(lock, kCallerCheckInterval);
    if (read.is_abandoned && read.is_abandoned()) {
      return absl::CancelledError("the caller went while the read waited for memory");
    }
  }
  return absl::UnavailableError("the service is stopping");
}

bool ReadMemory::TakeSpare(Read& read, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const size_t spare = std::min(limits_.other_reads / 2, limits_.one_read);
  if (total_ > spare || bytes > spare - total_) return false;
  Set(read, read.bytes + bytes, /*is_spare=*/true);
  changed_.notify_all();
  return true;
}

void ReadMemory::Return(Read& read, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  Set(read, read.bytes - bytes, read.is_spare);
  changed_.notify_all();
}

void ReadMemory::Set(Read& read, size_t bytes, bool is_spare) {
  if (read.bytes > 0 && !read.is_spare) holdings_.erase(holdings_.find(read.bytes));
  if (bytes > 0 && !is_spare) holdings_.insert(bytes);
  read.is_spare = is_spare;
  total_ = total_ - read.bytes + bytes;
  read.bytes = bytes;
}

Charge::Charge(Charge&& other) noexcept
    : read_(std::move(other.read_)), bytes_(std::exchange(other.bytes_, 0)) {}

Charge::~Charge() {
  // The allocator would keep the freed pages for this thread, and the next read runs on another.
  if (bytes_ >= kTrimFromBytes) process::ReturnFreedMemory();
  if (bytes_ > 0) read_->memory.Return(*read_, bytes_);
}

absl::Status Charge::RaiseTo(size_t bytes) {
  if (bytes <= bytes_) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(read_->memory.Take(*read_, bytes - bytes_));
  bytes_ = bytes;
  return absl::OkStatus();
}

bool Charge::RaiseFromSpareTo(size_t bytes) {
  if (bytes <= bytes_) return true;
  if (!read_->memory.TakeSpare(*read_, bytes - bytes_)) return false;
  bytes_ = bytes;
  return true;
}

}  // namespace gapless::query
