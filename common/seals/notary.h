#pragma once

#include <chrono>
#include <cstdint>

#include "absl/status/statusor.h"
#include "common/model/retention.h"
#include "common/seals/tally.h"

namespace gapless::seals {

// Makes the seals of the child that a store collects. The store records what is left to do, so it
// goes on after a restart. For one thread at a time.
class Notary {
 public:
  // Scrapes and remote writes arrive somewhat after their times, and must not count as late.
  static constexpr Millis kSettlingTime = std::chrono::minutes(2);
  // How often the seal of the present day is renewed: more seldom for a child with few samples,
  // whose link would otherwise carry mostly seals.
  static constexpr Millis kShortestRenewal = std::chrono::hours(1);
  static constexpr Millis kLongestRenewal = std::chrono::hours(6);

  explicit Notary(store::Store& store) : store_(store) {}

  // Makes the seals that are due. Call it about once a second.
  absl::Status Tick(Time wall_clock, Instant now, const Retention& retention, const Pace& pace);

  // Seals all that was collected by `wall_clock`, the latest first, as for a clean stop.
  absl::Status SealAll(Time wall_clock, const Pace& pace);

 private:
  struct Outlook {
    TimeRange fresh;  // Has never been sealed, and could be.
    bool has_unsealed = false;
  };

  absl::StatusOr<Outlook> Look(Time settled) const;
  // From here on, a write into `fresh` is noted as late. So none slips past the count.
  absl::Status Claim(TimeRange fresh);
  // Renews the seals of the unsealed spans that lie in `range`.
  absl::Status Renew(TimeRange range, Time wall_clock, const Pace& pace);
  // Does the latest days of those, and gives the time before which others may be left.
  absl::StatusOr<Time> RenewSome(TimeRange range, Time wall_clock, const Pace& pace);

  store::Store& store_;
  Instant next_extension_;
  Millis renewal_ = kShortestRenewal;
  // For late writes and deletions. The pause doubles for as long as they keep coming.
  Instant next_recount_;
  Millis recount_pause_{0};
  bool awaits_recount_ = false;
};

}  // namespace gapless::seals
