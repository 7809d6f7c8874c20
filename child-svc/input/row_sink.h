#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "common/model/write_batch.h"

namespace gapless::child {

// Receives the result of writing a row. `batch` is what was written: that row, and perhaps other
// rows of the same collector.
using RowWritten =
    std::function<void(const WriteBatch& batch, const absl::StatusOr<WriteResult>& result)>;

// Takes a copy of a collector's row, which is all the samples of one tick, without waiting for the
// disk. `written` is called later, in the order of the rows, and from one thread.
using RowSink = std::function<void(const WriteBatch& row, RowWritten written)>;

}  // namespace gapless::child
