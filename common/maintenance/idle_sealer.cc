#include "common/maintenance/idle_sealer.h"

#include <algorithm>
#include <vector>

#include "common/base/status.h"
#include "common/maintenance/steps.h"

namespace gapless::maintenance {
namespace {

constexpr Millis kRest = std::chrono::seconds(3);
// Longer than any scrape interval: the child is gone, and its head only takes memory.
constexpr Millis kAbsence = std::chrono::minutes(10);
// A child also rests between slow scrapes. An import brings many rows at once.
constexpr size_t kBurstSamples = size_t{64} * 1024;
constexpr size_t kBurstRows = 16;

}  // namespace

bool IdleSealer::IsDue(const store::ChildStore& child, Activity& activity, Instant now) {
  if (std::exchange(activity.last_change, child.last_change()) != child.last_change()) {
    activity.since = now;
    return false;
  }
  const store::Log& log = child.log();
  if (log.pass) return true;
  if (log.records == 0 || now - activity.since < kRest) return false;

  const store::Head& head = child.head();
  if (std::exchange(activity.passes, log.passes) != log.passes) activity.samples = 0;
  const size_t old = std::min(std::exchange(activity.samples, head.samples()), head.samples());
  return head.samples() - old >= std::max(kBurstSamples, kBurstRows * head.series()) ||
         child.SealIsDue() || now - activity.since >= kAbsence;
}

absl::Status IdleSealer::Tick(Instant now) {
  std::vector<std::string> due;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    for (const auto& [name, child_store] : view.children()) {
      if (IsDue(child_store, activities_[name], now)) due.push_back(name);
    }
    DropNotesOfRemoved(view.children(), activities_);
  }
  size_t steps = 0;
  for (const std::string& child : due) {
    for (bool has_ended = false; !has_ended && steps < kMaxStepsPerTick; ++steps) {
      GAPLESS_ASSIGN_OR_RETURN(has_ended, SealStep(store_, child));
    }
  }
  return absl::OkStatus();
}

absl::Status IdleSealer::SealAll(const std::function<bool()>& is_late) {
  // A pass that was under way leaves what was logged since it began.
  for (int round = 0; round < 2; ++round) {
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<std::string> children, ChildNames(store_));
    for (const std::string& child : children) {
      for (bool has_ended = false; !has_ended && !is_late();) {
        GAPLESS_ASSIGN_OR_RETURN(has_ended, SealStep(store_, child));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace gapless::maintenance
