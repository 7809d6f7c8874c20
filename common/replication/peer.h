#pragma once

#include <cstddef>
#include <string>

#include "common/base/time.h"
#include "common/model/history.h"
#include "common/model/ids.h"

namespace gapless::replication {

// What the other side said of itself in its Hello.
struct Peer {
  std::string name;
  StoreId store_id{};
  History runs;  // Not empty.
  Time clock;
  Millis clock_skew{0};  // How far the peer's wall clock is ahead of ours.
  size_t buffer_bytes = 0;
  bool can_backfill = false;
  bool can_digest = false;
  bool keeps_history = false;
  std::string dialled_address;

  RunId run_id() const { return runs.back().id; }
};

}  // namespace gapless::replication
