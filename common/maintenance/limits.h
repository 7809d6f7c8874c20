#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/time.h"
#include "common/model/retention.h"
#include "common/tables/disk.h"

namespace gapless::maintenance {

// How much a store keeps. 0 is no limit.
struct Limits {
  Retention retention;
  uint64_t max_disk_bytes = 0;

  friend bool operator==(const Limits&, const Limits&) = default;
};

// What a start says. A limit that it does not name holds only for a store that remembers none.
struct AskedLimits {
  Limits limits;
  bool names_retention = true;
  bool names_rules = true;
  bool names_max_disk = true;
};

// A typo in a limit would destroy history within a second. So a store remembers its limits, and a
// lowered one takes effect only after kLimitDelay of running time, which is time enough to notice.
inline constexpr Millis kLimitDelay = std::chrono::days(3);

struct RememberedLimits {
  // What `disk` remembers, changed by what a start asks for. It saves nothing.
  static RememberedLimits Resolve(tables::Disk& disk, const AskedLimits& asked);

  absl::Status Save(tables::Disk& disk) const;
  bool is_waiting() const { return in_force != wanted; }
  // The one under which samples have expired so far.
  const Retention& past_retention() const {
    return is_retention_unknown ? wanted.retention : in_force.retention;
  }

  Limits wanted;  // Its retention has one policy.
  Limits in_force;
  Millis waited{0};
  // The store has remembered nothing, so no retention is in force until `wanted` is.
  bool is_retention_unknown = false;

  friend bool operator==(const RememberedLimits&, const RememberedLimits&) = default;
};

}  // namespace gapless::maintenance
