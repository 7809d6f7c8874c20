#include "common/replication/receive/replica_sink.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/status.h"

namespace gapless::replication {
namespace {

class StoringSink final : public ReplicaSink {
 public:
  explicit StoringSink(const ReplicationConfig& config) : config_(config) {}

  store::Floors Wanted(const store::ChildStore& child) const override {
    return {child, config_.retention};
  }
  store::Floors Expired(const store::ChildStore& child) const override {
    return {child, config_.past_retention ? *config_.past_retention : config_.retention};
  }
  bool IsLoss(GapReason reason) const override { return StateOf(reason) == GapState::kLost; }

  absl::StatusOr<store::AppendResult> PutLive(store::ChildStore& child,
                                              const LiveRows& rows) override {
    // Saving each part's state with every row would be costly, so a replay of the log restores
    // `known_until`. The replay knows only the part that a row is stored in. Where a row was sent
    // for another part, the state is saved after all.
    store::AppendOptions options{.live_after = kAllTime.after,
                                 .now = rows.arrived,
                                 .streamed = !rows.crosses_parts,
                                 .payloads = rows.payloads};
    if (!rows.crosses_parts) options.parts = rows.parts;
    GAPLESS_ASSIGN_OR_RETURN(store::AppendResult result, child.Append(rows.samples, options));
    for (size_t i = 0; rows.crosses_parts && i < rows.samples.size(); ++i) {
      child.replica().AdvanceKnown(*rows.parts[i], rows.samples[i].point.time);
    }
    return result;
  }
  absl::StatusOr<store::AppendResult> PutBackfill(store::ChildStore& child,
                                                  const SampleList& list) override {
    return child.Append(list);
  }
  absl::StatusOr<store::AppendResult> PutBlock(store::ChildStore& child, store::Part& part,
                                               codec::Block block) override {
    return child.AppendBlock(part, std::move(block));
  }

  absl::Status Flush() override { return absl::OkStatus(); }
  Destination::Queue QueueOf(std::string_view /*child*/) const override { return {}; }

 private:
  const ReplicationConfig& config_;
};

class ForwardingSink final : public ReplicaSink {
 public:
  explicit ForwardingSink(Destination& destination) : destination_(destination) {}

  // A destination gets all that the sender has kept for it, however old that is by now.
  store::Floors Wanted(const store::ChildStore& /*child*/) const override { return {}; }
  store::Floors Expired(const store::ChildStore& /*child*/) const override { return {}; }
  // The sender's retention waits for the destination, so whatever has expired there did so before
  // forwarding began.
  bool IsLoss(GapReason reason) const override {
    return StateOf(reason) == GapState::kLost && reason != GapReason::kExpiredAtSource;
  }

  absl::StatusOr<store::AppendResult> PutLive(store::ChildStore& child,
                                              const LiveRows& rows) override {
    GAPLESS_ASSIGN_OR_RETURN(store::AppendResult result,
                             Forward(child, Lane::kLive, rows.samples, rows.payloads));
    TimeRange range;
    for (size_t i = 0; i < rows.samples.size(); ++i) {
      const auto& [series, point] = rows.samples[i];
      const Time time = point.time;
      if (!rows.crosses_parts) child.NoteActive({rows.parts[i], series.dimension}, point);
      range = range.Hull(TimeRange::Closed(time, time));
      if (i + 1 < rows.samples.size() && rows.parts[i + 1] == rows.parts[i]) continue;
      store::Part& part = *rows.parts[i];
      child.replica().AdvanceKnown(part, range.before);
      child.Touch(part, std::exchange(range, {}));
    }
    return result;
  }
  absl::StatusOr<store::AppendResult> PutBackfill(store::ChildStore& child,
                                                  const SampleList& list) override {
    return Forward(child, Lane::kBackfill, list.samples, list.payloads);
  }
  absl::StatusOr<store::AppendResult> PutBlock(store::ChildStore& child, store::Part& part,
                                               codec::Block block) override {
    GAPLESS_ASSIGN_OR_RETURN(const Columns columns, codec::DecodeBlock(block.bytes));
    return PutBackfill(child, ListOf(part.id(), columns));
  }

  absl::Status Flush() override { return destination_.Flush(); }
  Destination::Queue QueueOf(std::string_view child) const override {
    return destination_.QueueOf(child);
  }

 private:
  absl::StatusOr<store::AppendResult> Forward(const store::ChildStore& child, Lane lane,
                                              std::span<const Sample> samples,
                                              const Payloads& payloads) {
    const absl::Status status = destination_.Accept(child, lane, samples, payloads);
    // The store would take a destination's DataLoss for damage to its own files.
    if (!status.ok()) return absl::AbortedError(status.message());
    return store::AppendResult{.stored = samples.size()};
  }

  Destination& destination_;
};

}  // namespace

std::unique_ptr<ReplicaSink> NewReplicaSink(const ReplicationConfig& config) {
  if (config.destination != nullptr) return std::make_unique<ForwardingSink>(*config.destination);
  return std::make_unique<StoringSink>(config);
}

}  // namespace gapless::replication
