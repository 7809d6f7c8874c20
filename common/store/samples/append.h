#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codec/block.h"
#include "common/store/child_store.h"

// The two ways for samples to enter a store. After an error the transaction must be abandoned.
namespace gapless {

struct AppendOptions {
  // A part whose new samples all come after this time is sent to readers as live rows.
  Time live_after = kAllTime.before;
  Instant now;
  // The samples are live rows from the parts' source.
  bool streamed = false;
  // Each sample's part, if the caller has looked them up.
  std::span<Part* const> parts;
};

struct AppendResult {
  size_t stored = 0;
  size_t duplicates = 0;
  std::vector<size_t> conflicts;  // Indexes of the samples that met another value.
};

// Logs the samples that the store lacks, as one revision. Their series exist, and their times lie
// in kAllTime. Of two for one series and time, the first wins.
absl::StatusOr<AppendResult> Append(ChildStore& child, std::span<const Sample> samples,
                                    const AppendOptions& options);

// Stores a valid block of `part`'s dimensions: as it is, unless the part has samples in its
// range.
absl::StatusOr<AppendResult> AppendBlock(ChildStore& child, Part& part, Block block);

}  // namespace gapless
