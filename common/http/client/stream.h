#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/http/client/call.h"

namespace gapless::http {

// An error from any of these ends the call, and is its result.
struct Streams {
  // Makes the call a POST. It fills some of the buffer and returns how much, which is 0 at the end.
  std::function<absl::StatusOr<size_t>(std::span<char>)> read;
  // Takes the body of a 2xx. That of any other code is in the reply.
  std::function<absl::Status(std::string_view)> write;
  // Called at least once a second.
  std::function<absl::Status()> keep_waiting;
};

// One call whose bodies may be too large for memory. Only connecting has a time-out, and no
// redirect is followed.
absl::StatusOr<HttpReply> CallWithStreams(HttpEndpoint endpoint, const Streams& streams);

}  // namespace gapless::http
