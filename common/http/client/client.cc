#include "common/http/client/client.h"

#include "common/base/status.h"

namespace gapless::http {

absl::StatusOr<HttpReply> HttpClient::Call(const HttpCall& call,
                                           std::optional<std::string_view> body) {
  absl::StatusOr<HttpReply> reply = absl::CancelledError("the call was cancelled");
  bool is_done = false;
  loop_.Start(endpoint_, connection_, call, body, [&](absl::StatusOr<HttpReply> result) {
    reply = std::move(result);
    is_done = true;
  });
  while (!is_done && !is_cancelled_) loop_.Run(Instant::max());
  loop_.End(connection_);
  if (reply.ok()) GAPLESS_RETURN_IF_ERROR(reply->Decode(call.max_body_bytes));
  return reply;
}

void HttpClient::Cancel() {
  is_cancelled_ = true;
  loop_.Wake();
}

}  // namespace gapless::http
