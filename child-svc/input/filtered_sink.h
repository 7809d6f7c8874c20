#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "child-svc/input/omissions.h"
#include "common/base/mutex.h"
#include "common/model/selector.h"
#include "common/model/write_batch.h"

namespace gapless::child {

// --keep and --drop. A series passes if it matches no `drop`, and either matches some `keep` or
// `keep` is empty.
struct SeriesFilter {
  std::vector<Selector> keep;
  std::vector<Selector> drop;

  bool Passes(std::string_view child, const SeriesName& name) const;
};

// What all inputs of one child share. Everything that it refers to must outlive the inputs.
struct Intake {
  std::string_view child;
  const SeriesFilter& filter;
  SampleSink& sink;
  Omissions& omissions;
  // Optional. Called with each batch before it is filtered, from any thread.
  std::function<void(const WriteBatch&)> observe;
};

// Applies an intake's filter to one batch after another. Matching selectors is slow, so the verdict
// on a series is kept for as long as the series has the same index in each batch. That works best
// if each writer has its own BatchFilter.
class BatchFilter {
 public:
  explicit BatchFilter(const Intake& intake) : intake_(intake) {}

  // The result is valid until `batch` is destroyed or Apply is called again.
  const WriteBatch& Apply(const WriteBatch& batch);

  // Turns the index of a sample in the last result into its index in the unfiltered batch.
  size_t OriginalIndex(size_t sample) const { return indexes_.empty() ? sample : indexes_[sample]; }

 private:
  const Intake intake_;
  WriteBatch passed_;         // Has every series of the last batch, but only the samples that pass.
  std::vector<bool> passes_;  // The verdict on each of `passed_.series`.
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

}  // namespace gapless::child
