#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/codec/block.h"
#include "common/replication/config.h"
#include "common/replication/destination.h"
#include "common/store/child_store.h"
#include "common/store/floors.h"

namespace gapless::replication {

// The live rows of one batch, with this store's ids.
struct LiveRows {
  std::span<const Sample> samples;
  const Payloads& payloads;
  // The part that each sample was sent for.
  std::span<store::Part* const> parts;
  // Some sample's series lies in another part here than upstream.
  bool crosses_parts = false;
  Instant arrived;
};

// Where a replica's samples go: into the store, or on to a Destination. The catalog, the ledgers
// and the progress are stored either way. After an error the transaction must be abandoned.
class ReplicaSink {
 public:
  virtual ~ReplicaSink() = default;

  // Samples no newer than these are not worth fetching.
  virtual store::Floors Wanted(const store::ChildStore& child) const = 0;
  // A span no newer than these may have expired by the operator's wish, and so be no gap.
  virtual store::Floors Expired(const store::ChildStore& child) const = 0;
  // Whether a gap with this reason should be counted and logged as a loss.
  virtual bool IsLoss(GapReason reason) const = 0;

  // Also advances each part's `known_until`.
  virtual absl::StatusOr<store::AppendResult> PutLive(store::ChildStore& child,
                                                      const LiveRows& rows) = 0;
  virtual absl::StatusOr<store::AppendResult> PutBackfill(store::ChildStore& child,
                                                          const SampleList& list) = 0;
  // For a valid block whose dimensions are those of `part`.
  virtual absl::StatusOr<store::AppendResult> PutBlock(store::ChildStore& child, store::Part& part,
                                                       codec::Block block) = 0;

  // Call it before each commit, which must not record progress past what is safe.
  virtual absl::Status Flush() = 0;
  virtual Destination::Queue QueueOf(std::string_view child) const = 0;
};

// Forwards if `config` has a destination, and stores otherwise. The sink follows later changes to
// the retention in `config`, which must outlive it.
std::unique_ptr<ReplicaSink> NewReplicaSink(const ReplicationConfig& config);

}  // namespace gapless::replication
