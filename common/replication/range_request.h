#pragma once

#include "common/base/time.h"
#include "common/model/ids.h"

namespace gapless::replication {

// A receiver asks for this range of one part.
struct Request {
  PartId part{};
  TimeRange range;
  // The answer may run up to here.
  Time limit;
  bool start_streaming = false;

  friend bool operator==(const Request&, const Request&) = default;
};

}  // namespace gapless::replication
