#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "parent-svc/forward/lane_context.h"

namespace gapless::forward {

// Serves the lanes of a ledger's queue in turn, for as long as it lives. It reads the samples from
// the parent's store.
class QueueWorker {
 public:
  // `on_progress` is called after each turn.
  QueueWorker(const LaneContext& context, std::function<void()> on_progress);
  ~QueueWorker() { client_.Cancel(); }

 private:
  using Claims = std::vector<ReceiverLedger::Claim>;

  void Work(const std::stop_token& stop);
  // For each claim, the spans that the receiver still lacks.
  absl::StatusOr<std::vector<std::vector<Span>>> Send(const Claims& claims);
  absl::Status KeepAdjoiningRefusals(Claims& claims) const;

  const LaneContext context_;
  const std::function<void()> on_progress_;
  HttpReceiverClient client_;
  Delivery delivery_;
  std::jthread thread_;
};

}  // namespace gapless::forward
