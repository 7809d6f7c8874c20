#pragma once

#include <optional>

#include "common/base/time.h"
#include "common/model/fingerprint.h"
#include "common/model/ids.h"

namespace gapless::replication {

// A receiver asks for this range of one part.
struct Request {
  PartId part{};
  TimeRange range;
  // The answer may run up to here.
  Time limit;
  bool start_streaming = false;
  // What the receiver has of the range. With it the request is a check: if the sender has the same,
  // no sample is sent.
  std::optional<Fingerprint> held;

  friend bool operator==(const Request&, const Request&) = default;
};

}  // namespace gapless::replication
