#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/model/sample.h"
#include "common/model/selector.h"
#include "common/promql/steps.h"

// All that the engine knows of a store.
namespace gapless::promql {

// Series that are best read together. Batches may be read side by side, each by one thread.
struct Batch {
  // Takes some samples of one series, which all follow those that it had before. They are all
  // floats, or all histograms and have their payloads. Stale markers may be among either.
  using Take = absl::FunctionRef<absl::Status(size_t series, const Column& samples)>;

  std::vector<Labels> series;
  // Gives every sample that lies in a window, and perhaps others. It stops at an error of `take`.
  std::function<absl::Status(Take take)> read;
};

class Source {
 public:
  virtual ~Source() = default;

  // Is told of more series that a selection has found, and of the memory that they take. It may
  // wait, and an error ends the selection.
  using Admit = absl::FunctionRef<absl::Status(size_t series, size_t bytes)>;

  // Each series that `selector` chooses and that has a sample in one of the windows, and perhaps
  // some without. No two have the same labels.
  virtual absl::StatusOr<std::vector<Batch>> Select(const Selector& selector,
                                                    const Windows& windows, Admit admit) = 0;
};

absl::Status CheckSelectedSeries(size_t count, size_t limit);

}  // namespace gapless::promql
