#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/replication/destination.h"
#include "parent-svc/forward/lane_context.h"

namespace gapless::forward {

// Where the protocol hands over a receiver's samples. Live rows must not wait behind a backlog. So
// they are delivered at once, while the past is only queued in the ledger.
class LiveLane final : public replication::Destination {
 public:
  explicit LiveLane(const LaneContext& context)
      : context_(context),
        client_(context.options, context.metadata.recent),
        delivery_(client_, context.state, context.options.limits, replication::Lane::kLive) {}

  absl::Status Accept(const store::ChildStore& child, replication::Lane lane,
                      std::span<const Sample> samples, const Payloads& payloads) override;
  absl::Status Flush() override;
  Queue QueueOf(std::string_view child) const override;

  // From any thread.
  void Cancel() { client_.Cancel(); }

 private:
  void Enqueue(const SeriesKey& series, std::span<const Sample> samples);
  absl::Status SendGathered();
  absl::Status Send(std::span<const SeriesRun> runs, const std::function<bool()>& has_news);

  const LaneContext context_;
  HttpReceiverClient client_;
  Delivery delivery_;
  std::vector<SeriesRun> runs_;
  absl::flat_hash_map<SeriesKey, size_t> run_of_;
  size_t weight_ = 0;
};

}  // namespace gapless::forward
