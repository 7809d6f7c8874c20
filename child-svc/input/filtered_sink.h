#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "child-svc/input/omissions.h"
#include "common/base/mutex.h"
#include "common/model/write_batch.h"
#include "common/query/selector.h"

namespace gapless {

// A series passes if it matches some `keep`, or there is none, and matches no `drop`.
struct SeriesFilter {
  std::vector<Selector> keep;
  std::vector<Selector> drop;

  bool Passes(std::string_view child, const SeriesName& name) const;
};

// What the ways into one child share. It all outlives them.
struct Intake {
  std::string_view child;
  const SeriesFilter& filter;
  SampleSink& sink;
  Omissions& omissions;
  // If set, it is shown each batch before the filter is, from any thread.
  std::function<void(const WriteBatch&)> observe;
};

// Applies an intake's filter to one batch after another. It judges a series again only when it
// moves within the batch, so each writer should have its own.
class BatchFilter {
 public:
  explicit BatchFilter(const Intake& intake) : intake_(intake) {}

  // The result lasts as long as `batch`, and until the next call.
  const WriteBatch& Apply(const WriteBatch& batch);

  // Where a sample of the last result was in the batch that it came from.
  size_t OriginalIndex(size_t sample) const { return indexes_.empty() ? sample : indexes_[sample]; }

 private:
  const Intake intake_;
  WriteBatch passed_;         // With all the series of the last batch.
  std::vector<bool> passes_;  // For each of those.
  std::vector<size_t> indexes_;
};

// Passes on what an intake's filter allows, and counts the rest.
class FilteredSink final : public SampleSink {
 public:
  explicit FilteredSink(const Intake& intake)
      : sink_(intake.sink), omissions_(intake.omissions), filter_(intake) {}

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view origin) override;

 private:
  SampleSink& sink_;
  Omissions& omissions_;
  Mutex mutex_;
  BatchFilter filter_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless
