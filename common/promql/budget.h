#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "common/base/mutex.h"
#include "common/promql/engine.h"

namespace gapless::promql {

// What one query has used of its Resources. Memory is counted as it is taken, which never fails.
// The limits are enforced by Check, so call that for each series and in every long loop. Safe from
// any thread.
class Budget {
 public:
  explicit Budget(const Resources& resources) : resources_(resources) {}

  // Once it has failed, it goes on failing.
  absl::Status Check();

  // A histogram that counts for as long as it lasts, and may outlast the budget.
  HistogramPtr Keep(FloatHistogram histogram);

 private:
  friend class Lease;

  absl::Status CheckSlowly(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Resources& resources_;
  const std::shared_ptr<std::atomic<size_t>> bytes_ = std::make_shared<std::atomic<size_t>>(0);
  // Check has nothing to do within both.
  std::atomic<size_t> reserved_ = 0;
  std::atomic<Instant> next_check_;

  Mutex mutex_;
  absl::Status verdict_ ABSL_GUARDED_BY(mutex_);
};

// Memory that counts against a budget, until the lease is destroyed.
class Lease {
 public:
  explicit Lease(Budget& budget) : budget_(&budget) {}
  Lease(Lease&& other) noexcept : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  Lease& operator=(Lease&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Lease() { Set(0); }

  Budget& budget() const { return *budget_; }

  void Set(size_t bytes) {
    if (bytes != bytes_) *budget_->bytes_ += bytes - std::exchange(bytes_, bytes);
  }
  void Add(size_t bytes) { Set(bytes_ + bytes); }
  // For an entry of a table that is known by these labels.
  void AddEntry(const Labels& labels) { Add(kEntryBytes + 2 * labels.packed().size()); }

 private:
  static constexpr size_t kEntryBytes = 256;

  Budget* budget_;
  size_t bytes_ = 0;
};

}  // namespace gapless::promql
