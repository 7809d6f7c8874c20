#pragma once

#include <atomic>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "common/http/client/call.h"
#include "common/http/client/call_loop.h"

namespace gapless::http {

// Calls one endpoint and waits for the reply, over a connection that it keeps. Secret files are
// read for each call, and certificates when they have changed. CallLoop has the rules of a call.
class HttpClient {
 public:
  explicit HttpClient(HttpEndpoint endpoint) : endpoint_(std::move(endpoint)) {}

  absl::StatusOr<HttpReply> Get(const HttpCall& call) { return Call(call, std::nullopt); }
  absl::StatusOr<HttpReply> Post(const HttpCall& call, std::string_view body) {
    return Call(call, body);
  }

  // From any thread. The call under way and all later ones end at once, as Cancelled.
  void Cancel();

 private:
  absl::StatusOr<HttpReply> Call(const HttpCall& call, std::optional<std::string_view> body);

  const HttpEndpoint endpoint_;
  CallLoop loop_;
  KeptConnection connection_;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace gapless::http
