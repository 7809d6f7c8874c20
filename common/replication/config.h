#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/time.h"
#include "common/model/matcher.h"
#include "common/model/retention.h"
#include "common/replication/protocol.h"
#include "common/replication/shard.h"

namespace gapless::replication {

class Destination;

enum class CatchUp : uint8_t { kLiveFirst, kInOrder, kNewestFirst };

struct LinkBudget {
  uint64_t bytes = 0;  // 0 is no limit.
  Millis period{0};
};

// What a child may do with its link to its parents.
struct LinkOptions {
  bool metered = false;
  Millis send_interval{0};
  LinkBudget budget;
  // The selectors of --priority, of which the parents are told.
  std::vector<std::vector<Matcher>> priority;
};

// A limit of 0 is none.
struct ReplicationConfig {
  // Either side.
  size_t buffer_bytes = size_t{8} << 20;
  bool compression = true;
  // A parent offers every child that it holds, and a child only what it has collected itself.
  bool offers_all_children = false;

  // The sender.
  LinkOptions link;

  // The receiver.
  Shard shard;
  bool backfill = true;
  CatchUp catch_up = CatchUp::kLiveFirst;
  Millis window{0};
  Millis step = std::chrono::hours(2);
  Retention retention;
  // The retention that decides whether an expired span is a gap. It differs from `retention` only
  // while the store does not know which retention it has had.
  std::optional<Retention> past_retention;
  size_t max_series_per_child = 0;
  // Shared equally by the children that are catching up.
  size_t backfill_bytes_per_second = 0;
  size_t backfill_bytes_in_flight = size_t{64} << 20;
  bool has_siblings = false;
  // There are at least so many, though their list may have fewer.
  size_t least_siblings = 0;
  // When set, samples are forwarded there and not stored.
  Destination* destination = nullptr;

  // Tests shrink these, so that small exchanges reach the limits.
  size_t max_message_bytes = kMaxMessageBytes;
  size_t max_batch_bytes = kMaxBatchBytes;
  size_t max_live_samples_per_batch = kMaxLiveSamplesPerBatch;
  size_t max_channels = kMaxChannels;
  size_t max_children = 100000;  // Forgotten children count too.
  size_t chore_parts = kChorePartsPerTurn;
  size_t max_requests_in_flight = kMaxRequestsInFlight;
  // A span in which siblings differ is sent whole once either holds no more than this there.
  size_t max_resent_samples = 4096;
  // The least time between two comparisons of a child with one sibling.
  Millis comparison_pause = std::chrono::seconds(10);
};

}  // namespace gapless::replication
