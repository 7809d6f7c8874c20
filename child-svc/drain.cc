#include "child-svc/drain.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

using replication::Handover;

constexpr Millis kReviewPause{50};
constexpr Millis kLogPause = std::chrono::seconds(10);
constexpr Millis kDialPause = std::chrono::seconds(3);
// For a parent that lacks nothing, as far as the child knows.
constexpr Millis kAnswerPatience = std::chrono::seconds(10);

absl::StatusOr<Handover> Review(runtime::Replicator& replicator) {
  const auto is_first_call = [](const transport::TargetStatus& target) {
    return !target.connected && target.last_error.empty();
  };
  const bool is_calling = std::ranges::any_of(replicator.switchboard().Targets(), is_first_call);
  Handover handover;
  const auto review = [&](replication::Node& node) -> absl::Status {
    GAPLESS_ASSIGN_OR_RETURN(handover, node.ReviewHandover());
    handover.awaits_answer |= is_calling && handover.whole_copies > 0 && !node.link_closed_until();
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(replicator.Post(review).get());
  return handover;
}

void LogLacks(void (*log)(std::string_view, LogFields), std::string_view message,
              const Handover& handover) {
  for (const Handover::Lack& lack : handover.lacks) {
    log(message, {{"parent", lack.parent},
                  {"child", lack.child},
                  {"lacks_after", lack.after ? FormatTime(*lack.after) : ""},
                  {"reason", lack.reason}});
  }
}

// The usual pause before a call grows to a minute. Calls cost bytes, so it stays where those count.
void DialIfFree(runtime::Replicator& replicator) {
  const replication::LinkStatus link = replicator.Status()->link;
  if (!link.is_metered && !link.budget_bytes) replicator.switchboard().DialAtOnce();
}

absl::StatusOr<Handover> AwaitParents(runtime::Replicator& replicator, const server::Pause& pause) {
  Instant lacked = MonotonicNow();
  Instant next_log = lacked;
  Instant next_dial = lacked + kDialPause;
  for (bool has_time = true;; has_time = pause(kReviewPause)) {
    GAPLESS_ASSIGN_OR_RETURN(Handover handover, Review(replicator));
    const Instant now = MonotonicNow();
    if (!has_time) return handover;
    if (handover.lacks.empty()) {
      if (!handover.awaits_answer || now > lacked + kAnswerPatience) return handover;
      continue;
    }
    lacked = now;
    if (now >= next_log) {
      LogLacks(LogInfo, "waiting to hand over", handover);
      next_log = now + kLogPause;
    }
    if (now >= next_dial) {
      DialIfFree(replicator);
      next_dial = now + kDialPause;
    }
  }
}

}  // namespace

void HandOver(runtime::Replicator& replicator, bool is_ephemeral, const server::Pause& pause) {
  replicator.Post([](replication::Node& node) {
    node.BeginHandover();
    return absl::OkStatus();
  });
  replicator.switchboard().DialAtOnce();
  const absl::StatusOr<Handover> handover = AwaitParents(replicator, pause);
  if (!handover.ok()) {
    return LogError("cannot tell what was handed over", {{"reason", handover.status()}});
  }
  LogLacks(LogWarn, "not handed over", *handover);
  for (const std::string& child : handover->undated) {
    LogWarn("not handed over", {{"child", child}, {"reason", "the clock was not set"}});
  }
  if (!handover->lacks.empty() || !handover->undated.empty()) {
    return LogWarn("stopping with samples that a parent lacks: they stay in the data directory");
  }
  LogInfo("everything was handed over", {{"parents", handover->whole_copies}});
  if (!is_ephemeral || handover->whole_copies == 0) return;
  absl::Status told = replicator.Post(&replication::Node::RetireSelf).get();
  if (told.ok()) told = AwaitParents(replicator, pause).status();
  if (!told.ok()) LogWarn("cannot tell the parents that this child has ended", {{"reason", told}});
}

}  // namespace gapless::child
