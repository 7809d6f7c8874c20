#pragma once

#include <optional>
#include <string>

#include "common/replication/protocol.h"

namespace gapless::replication {

// What a sender knows of a child that does not show in the data. The default is "all is well".
struct Presence {
  struct Away {
    Time last_contact;  // The epoch stands for unknown.
    std::string reason;

    friend bool operator==(const Away&, const Away&) = default;
  };

  // Set while nothing new can come: a connection on the child's route is down, or it has been
  // renamed.
  std::optional<Away> away;
  // Set while a parent on the way holds series back at its --max-series.
  std::optional<Time> lacks_series_after;

  friend bool operator==(const Presence&, const Presence&) = default;
};

void PutPresence(const Presence& presence, v1::Presence& message);
Presence GetPresence(const v1::Presence& message);

}  // namespace gapless::replication
