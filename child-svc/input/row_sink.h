#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "common/model/write_batch.h"

namespace gapless {

// Hears how the write of a row went. `batch` has that row, and perhaps others of its collector.
using RowWritten =
    std::function<void(const WriteBatch& batch, const absl::StatusOr<WriteResult>& result)>;

// Takes a copy of a collector's row, which is all the samples of one tick, without waiting for the
// disk. `written` is called later, in the order of the rows, and from one thread.
using RowSink = std::function<void(const WriteBatch& row, RowWritten written)>;

}  // namespace gapless
