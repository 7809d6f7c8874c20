#include "parent-svc/forward/receiver_client.h"

#include <snappy.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "parent-svc/forward/write_v2.h"

namespace gapless::forward {
namespace {

constexpr Millis kLongestRetryAfter = std::chrono::minutes(1);

http::HttpCall RemoteWriteCall(bool is_v2) {
  return {.headers = {
              {"Content-Type", is_v2 ? "application/x-protobuf;proto=io.prometheus.write.v2.Request"
                                     : "application/x-protobuf"},
              {"Content-Encoding", "snappy"},
              {"X-Prometheus-Remote-Write-Version", is_v2 ? "2.0.0" : "0.1.0"}}};
}

bool HasExemplars(const prompb::TimeSeries& series) { return !series.exemplars().empty(); }

prompb::WriteRequest SeriesOf(const prompb::WriteRequest& request, bool with_exemplars) {
  prompb::WriteRequest chosen;
  for (const prompb::TimeSeries& series : request.timeseries()) {
    if (HasExemplars(series) == with_exemplars) *chosen.add_timeseries() = series;
  }
  return chosen;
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
  const bool has_exemplars = std::ranges::any_of(request.timeseries(), HasExemplars);
  if (options_.protocol == Protocol::k1) {
    return Send(has_exemplars && options_.omits_exemplars
                    ? SeriesOf(request, /*with_exemplars=*/false).SerializeAsString()
                    : request.SerializeAsString(),
                nullptr);
  }
  const WriteV2 v2 = WriteV2::Of(request, metadata_);
  GAPLESS_ASSIGN_OR_RETURN(Answer answer, Send(v2.message, &v2));
  if (!answer.ok() || !has_exemplars || options_.omits_exemplars) return answer;
  // In 2.0 an exemplar may come only with a sample of its series, which the receiver may have had
  // long before.
  return Send(SeriesOf(request, /*with_exemplars=*/true).SerializeAsString(), nullptr);
}

absl::StatusOr<Answer> HttpReceiverClient::Send(const std::string& message, const WriteV2* v2) {
  std::string body;
  snappy::Compress(message.data(), message.size(), &body);
  const absl::StatusOr<http::HttpReply> reply = http_.Post(RemoteWriteCall(v2 != nullptr), body);
  if (absl::IsCancelled(reply.status())) return Stopping();
  if (!reply.ok()) return Answer{.reason = MessageOf(reply.status())};
  if (!reply->ok()) {
    return Answer{reply->code, ReasonOf(*reply), std::min(reply->retry_after, kLongestRetryAfter)};
  }
  if (!reply->redirected_to.empty() && reply->redirected_to != redirected_to_) {
    redirected_to_ = reply->redirected_to;
    LogInfo("the receiver redirects", {{"url", url_}, {"to", redirected_to_}});
  }
  return (v2 == nullptr ? std::nullopt : v2->Objection(*reply))
      .value_or(Answer{.code = reply->code});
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
