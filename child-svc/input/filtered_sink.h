#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "child-svc/input/external_labels.h"
#include "child-svc/input/omissions.h"
#include "common/base/mutex.h"
#include "common/model/selector.h"
#include "common/model/write_batch.h"

namespace gapless::child {

// --external-label, --keep and --drop. A series gets the labels first. It then passes if it matches
// no `drop`, and either matches some `keep` or `keep` is empty.
struct SeriesFilter {
  std::vector<Selector> keep;
  std::vector<Selector> drop;
  ExternalLabels labels;

  bool empty() const { return keep.empty() && drop.empty() && labels.empty(); }
  // `name` has the external labels already.
  bool Selects(std::string_view child, const SeriesName& name) const;
  bool Passes(std::string_view child, SeriesName name) const;
};

// The SeriesFilter in force, which a reload replaces for all copies of this object. Thread-safe.
class CurrentFilter {
 public:
  struct Version {
    std::shared_ptr<const SeriesFilter> filter;
    uint64_t number = 0;
  };

  // `first` must outlive all copies.
  CurrentFilter(const SeriesFilter& first);  // NOLINT(google-explicit-constructor)

  void Replace(SeriesFilter filter);
  Version Get() const;
  bool Passes(std::string_view child, const SeriesName& name) const {
    return Get().filter->Passes(child, name);
  }

 private:
  struct Shared {
    Mutex mutex;
    Version version ABSL_GUARDED_BY(mutex);
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

// What all inputs of one child share. Everything that it refers to must outlive the inputs.
struct Intake {
  std::string_view child;
  CurrentFilter filter;
  SampleSink& sink;
  Omissions& omissions;
  // Optional. Called with each batch before it is filtered, from any thread.
  std::function<void(const WriteBatch&)> observe;
};

// Applies an intake's filter to one writer's batches. This is the one place where series get the
// external labels. Matching selectors is slow, so the verdict on a series is kept for as long as
// the series has the same index in each batch.
class BatchFilter {
 public:
  // The child ends the series that it collects with stale markers. Those that are sent to it are
  // their sender's to end.
  enum class Writer : bool { kCollector, kSender };

  explicit BatchFilter(Intake intake, Writer writer = Writer::kCollector)
      : intake_(std::move(intake)), writer_(writer) {}

  // The result is valid until `batch` is destroyed or Apply is called again. When the filter has
  // changed, a collector's result also ends the series that are now dropped or named otherwise.
  const WriteBatch& Apply(const WriteBatch& batch);

  // How many samples the last Apply left out.
  size_t dropped() const { return dropped_; }
  // Turns the index of a sample in a sender's last result into its index in the unfiltered batch.
  size_t OriginalIndex(size_t sample) const { return indexes_.empty() ? sample : indexes_[sample]; }

 private:
  void JudgeSeries(const WriteBatch& batch);
  void EndFormerSeries(const WriteBatch& batch, const SeriesFilter& former);

  const Intake intake_;
  const Writer writer_;
  CurrentFilter::Version current_;  // Of the last batch.
  WriteBatch passed_;         // Has every series of the last batch, but only the samples that pass.
  std::vector<bool> passes_;  // The verdict on each series of the last batch.
  std::vector<uint32_t> indexes_;  // Empty if the filter is.
  size_t dropped_ = 0;
};

// Passes on what an intake's filter allows, and counts the rest.
class FilteredSink final : public SampleSink {
 public:
  explicit FilteredSink(const Intake& intake)
      : sink_(intake.sink),
        omissions_(intake.omissions),
        filter_(intake, BatchFilter::Writer::kSender) {}

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view origin) override;

 private:
  SampleSink& sink_;
  Omissions& omissions_;
  Mutex mutex_;
  BatchFilter filter_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::child
