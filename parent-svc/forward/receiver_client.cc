#include "parent-svc/forward/receiver_client.h"

#include <snappy.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::forward {
namespace {

constexpr Millis kLongestRetryAfter = std::chrono::minutes(1);

const http::HttpCall& RemoteWriteCall() {
  static const http::HttpCall kCall{.headers = {{"Content-Type", "application/x-protobuf"},
                                                {"Content-Encoding", "snappy"},
                                                {"X-Prometheus-Remote-Write-Version", "0.1.0"}}};
  return kCall;
}

absl::Status Stopping() { return absl::CancelledError("the service is stopping"); }

std::string ReasonOf(const http::HttpReply& reply) {
  std::string reason =
      absl::StrCat("HTTP ", reply.code, " ", Quoted(ToStd(absl::StripAsciiWhitespace(reply.body))));
  if (reply.redirected_to.empty()) return reason;
  return absl::StrCat(reason,
                      reply.code / 100 == 3 ? ", which is not followed to " : ", redirected to ",
                      Quoted(reply.redirected_to));
}

}  // namespace

absl::StatusOr<Answer> HttpReceiverClient::Post(const prompb::WriteRequest& request) {
  const std::string bytes = request.SerializeAsString();
  std::string body;
  snappy::Compress(bytes.data(), bytes.size(), &body);
  const absl::StatusOr<http::HttpReply> reply = http_.Post(RemoteWriteCall(), body);
  if (absl::IsCancelled(reply.status())) return Stopping();
  if (!reply.ok()) return Answer{.reason = MessageOf(reply.status())};
  if (!reply->ok()) {
    return Answer{reply->code, ReasonOf(*reply), std::min(reply->retry_after, kLongestRetryAfter)};
  }
  if (!reply->redirected_to.empty() && reply->redirected_to != redirected_to_) {
    redirected_to_ = reply->redirected_to;
    LogInfo("the receiver redirects", {{"url", url_}, {"to", redirected_to_}});
  }
  return Answer{.code = reply->code};
}

absl::Status HttpReceiverClient::Pause(Millis pause) {
  const Instant deadline = MonotonicNow() + pause;
  const MutexLock lock(mutex_);
  while (!is_cancelled_) {
    if (!cancelled_.WaitUntil(mutex_, deadline)) break;
  }
  return is_cancelled_ ? Stopping() : absl::OkStatus();
}

Instant HttpReceiverClient::Now() const { return MonotonicNow(); }

void HttpReceiverClient::Cancel() {
  {
    const MutexLock lock(mutex_);
    is_cancelled_ = true;
  }
  cancelled_.NotifyAll();
  http_.Cancel();
}

}  // namespace gapless::forward
