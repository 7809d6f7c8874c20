#pragma once

#include "parent-svc/forward/metadata_queue.h"
#include "parent-svc/forward/recent_metadata.h"

namespace gapless::forward {

// Remote write 1.0 sends types and help texts in requests of their own, and 2.0 with each series.
struct ReceiverMetadata {
  // For each chart whose samples are about to be sent. Safe from any thread.
  void Note(const store::Chart& chart) {
    if (chart.metadata == Metadata()) return;
    protocol == Protocol::k2 ? recent.Note(chart) : queue.Note(chart);
  }

  Protocol protocol{};
  MetadataQueue queue;
  RecentMetadata recent;
};

}  // namespace gapless::forward
