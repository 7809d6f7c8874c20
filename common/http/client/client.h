#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/base/units.h"
#include "common/http/client/endpoint.h"

namespace gapless::http {

struct HttpCall {
  HttpHeaders headers;                        // The endpoint's own replace those of the same name.
  Millis timeout = std::chrono::seconds(30);  // For all of the call, redirects included.
  uint64_t max_body_bytes = kMiB;             // Of the reply, both before and after gunzip.
};

struct HttpReply {
  int code = 0;
  std::string content_type;
  Millis retry_after{0};
  std::string body;  // Whole after a 2xx. After any other code it may be a part.
  // Where the last redirect led, as HttpEndpoint::Redacted shows it, even if it was not followed.
  std::string redirected_to;

  bool ok() const { return code / 100 == 2; }
};

class CurlSession;

// Calls one endpoint, one call at a time, over a connection that it keeps. Secret files are read
// for each call, and certificates for each connection. A reply of any code is a success, and no
// error shows a secret. The proxy variables of the environment apply, but never to loopback.
class HttpClient {
 public:
  static constexpr int kMaxRedirects = 10;

  explicit HttpClient(HttpEndpoint endpoint);
  ~HttpClient();

  // Follows redirects. Only the endpoint's own origin gets its credentials and headers.
  absl::StatusOr<HttpReply> Get(const HttpCall& call);

  // Follows 307 and 308 likewise, but not from https to http. Any other redirect is the reply,
  // since it would turn the call into a GET.
  absl::StatusOr<HttpReply> Post(const HttpCall& call, std::string_view body);

  // From any thread. The call under way and all later ones end at once, as Cancelled.
  void Cancel();

 private:
  absl::StatusOr<HttpReply> Follow(const HttpCall& call, std::optional<std::string_view> body);
  absl::StatusOr<HttpReply> Send(const Url& url, const HttpCall& call, Instant deadline,
                                 std::optional<std::string_view> body);

  const HttpEndpoint endpoint_;
  const std::unique_ptr<CurlSession> session_;
};

}  // namespace gapless::http
