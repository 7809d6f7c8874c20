#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "common/promql/source.h"
#include "common/query/slice_reader.h"

// Reads the samples of a query's windows, a block at a time. A block that lies between two windows
// is not read.
namespace gapless::query_api {

// Some series of one part.
struct PartShare {
  std::shared_ptr<const query::PartNames> names;
  DimensionMask dimensions = 0;
};

// The series are numbered by share, and within each by dimension.
absl::Status ReadShares(store::Store& store, std::span<const PartShare> shares,
                        const promql::Windows& windows, promql::Batch::Take take);

// Reads the floats and the histograms that have the same labels as one series, with the number 0.
absl::Status ReadMixedSeries(store::Store& store, const PartShare& floats,
                             const PartShare& histograms, const promql::Windows& windows,
                             promql::Batch::Take take);

}  // namespace gapless::query_api
