#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/base/time.h"
#include "common/base/units.h"
#include "common/http/client/endpoint.h"

namespace gapless::http {

inline constexpr int kMaxRedirects = 10;

struct HttpCall {
  HttpHeaders headers;                        // The endpoint's own replace those of the same name.
  Millis timeout = std::chrono::seconds(30);  // For all of the call, redirects included.
  uint64_t max_body_bytes = kMiB;             // Of the reply, both before and after gunzip.
  // If set, it gets the body of a 2xx as that arrives, with no limit and not decoded. An error ends
  // the call.
  std::function<absl::Status(std::string_view piece)> stream;
};

struct HttpReply {
  int code = 0;
  std::string content_type;
  std::string content_encoding;  // Empty once the body is decoded.
  Millis retry_after{0};
  HttpHeaders headers;  // Their names are in lower case.
  std::string body;     // Whole after a 2xx. After any other code it may be a part.
  // Where the last redirect led, as HttpEndpoint::Redacted shows it, even if it was not followed.
  std::string redirected_to;

  bool ok() const { return code / 100 == 2; }

  // Undoes the Content-Encoding. It fails only after a 2xx.
  absl::Status Decode(uint64_t max_body_bytes);
};

// Appends as much of `piece` as fits in `max_bytes`. It is OutOfRange if that is not all.
absl::Status AppendToBody(std::string_view piece, uint64_t max_bytes, std::string& body);

}  // namespace gapless::http
