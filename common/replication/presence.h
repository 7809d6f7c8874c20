#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "common/model/matcher.h"
#include "common/replication/protocol.h"

namespace gapless::replication {

// What a sender knows of a child that does not show in the data. The default is "all is well".
struct Presence {
  struct Away {
    Time last_contact;  // The epoch stands for unknown.
    std::string reason;
    Time expected_by;  // The epoch unless the child keeps a schedule.

    friend bool operator==(const Away&, const Away&) = default;
  };

  // Up to here the sender's samples and gaps are all that there is.
  Time known_until() const {
    return std::min(heard_until.value_or(kAllTime.before),
                    lacks_series_after.value_or(kAllTime.before));
  }

  // Set while nothing new can come: a connection on the child's route is down, or it has been
  // renamed.
  std::optional<Away> away;
  // Set while series are held back: by a parent on the way at its --max-series, or by the child,
  // for the second field.
  std::optional<Time> lacks_series_after;
  std::optional<GapReason> deferred_for;
  // The series that any of these selectors chooses are not among those.
  std::vector<std::vector<Matcher>> priority;
  // Set while there may be samples after this time of which no ledger knows.
  std::optional<Time> heard_until;
  // Set while a sender on the way has more to announce, which needs no link to the child.
  bool is_announcing = false;
  Millis send_interval{0};  // For which the child gathers its rows.

  friend bool operator==(const Presence&, const Presence&) = default;
};

void PutPresence(const Presence& presence, v1::Presence& message);
Presence GetPresence(const v1::Presence& message);

}  // namespace gapless::replication
