#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include "child-svc/input/extra_labels.h"
#include "child-svc/input/known_series.h"
#include "common/base/mutex.h"

namespace gapless::child {

// A KnownSeries table pays off only across requests, but is not thread-safe. So this pool lends
// each request a table that earlier requests have filled. The names in a table include the extra
// labels of those requests, so it is lent only to requests with the same extra labels. Thread-safe.
class KnownSeriesPool {
 public:
  std::unique_ptr<KnownSeries> Take(const ExtraLabels& extra_labels) {
    const MutexLock lock(mutex_);
    const auto spare = std::ranges::find(spare_, extra_labels, &Spare::extra_labels);
    if (spare == spare_.end()) return std::make_unique<KnownSeries>();
    std::unique_ptr<KnownSeries> table = std::move(spare->table);
    spare_.erase(spare);
    return table;
  }

  void Return(ExtraLabels extra_labels, std::unique_ptr<KnownSeries> table) {
    if (table->batches() >= kBatchesPerTable) return;
    const MutexLock lock(mutex_);
    spare_.push_front({std::move(extra_labels), std::move(table)});
    if (spare_.size() > kMaxSpareTables) spare_.pop_back();
  }

 private:
  struct Spare {
    ExtraLabels extra_labels;
    std::unique_ptr<KnownSeries> table;
  };

  static constexpr size_t kMaxSpareTables = 4;
  // A table never forgets a series that has ended, so it is dropped after this many batches.
  static constexpr uint64_t kBatchesPerTable = 2048;

  Mutex mutex_;
  std::deque<Spare> spare_ ABSL_GUARDED_BY(mutex_);  // The last one used comes first.
};

}  // namespace gapless::child
