#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "common/base/time.h"
#include "common/model/retention.h"
#include "common/model/selector.h"
#include "common/store/catalog/part.h"

// The arguments and results of ChildStore::Ingest and ChildStore::Append.
namespace gapless::store {

struct IngestPolicy {
  TimeRange accepted = kAllTime;
  // A series takes no sample that has outlived its retention by this time.
  Retention retention;
  Time retention_time;
  // Older samples are history, which parents fetch by range so that it never delays live rows.
  Time live_after;
  size_t max_active_series = 0;        // 0 is no limit.
  std::span<const Selector> priority;  // Chooses among new series.
  Instant now;
};

struct AppendOptions {
  // A part whose new samples all come after this time is sent to subscribers as live rows.
  Time live_after = kAllTime.before;
  Instant now;
  // The samples are live rows from upstream, so each advances its part's `known_until`.
  bool streamed = false;
  // Each sample's part, if the caller has looked them up.
  std::span<Part* const> parts;
  Payloads payloads;  // Those of the samples.
};

struct AppendResult {
  size_t stored = 0;
  size_t duplicates = 0;
  std::vector<size_t> conflicts;  // Indexes of the samples that met another value or kind.
};

}  // namespace gapless::store
