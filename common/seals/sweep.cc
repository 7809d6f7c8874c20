#include "common/seals/sweep.h"

#include <algorithm>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/maintenance/steps.h"
#include "common/store/floors.h"

namespace gapless::seals {

absl::Status SweepSeals(store::Store& store, const Retention& retention) {
  const auto sweep = [&](store::ChildStore& child) -> absl::Status {
    Time until = store::Floors(child, retention).lowest();
    // A child keeps what has expired for as long as a parent lacks it.
    if (const TimeRange held = child.catalog().Summarize().held; !held.empty()) {
      until = std::min(until, held.after);
    }
    if (until < kAllTime.after + kSealPeriod) return absl::OkStatus();
    until = SealPeriodOf(until + Millis(1)).after;
    GAPLESS_ASSIGN_OR_RETURN(const auto doomed, child.seals().Read({kAllTime.after, until}, 1));
    if (!doomed.empty()) child.RemoveSealsUntil(until);
    return absl::OkStatus();
  };
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<std::string> names, maintenance::ChildNames(store));
  for (const std::string& name : names) {
    const absl::Status status = maintenance::EditChild(store, name, sweep);
    if (!absl::IsNotFound(status)) GAPLESS_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace gapless::seals
