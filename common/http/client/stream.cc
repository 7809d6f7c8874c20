#include "common/http/client/stream.h"

#include <curl/curl.h>

#include <optional>
#include <string>
#include <utility>

#include "common/base/status.h"
#include "common/http/client/kept_connection.h"
#include "common/http/client/transfer.h"

namespace gapless::http {
namespace {

constexpr long kStreamConnectSeconds = 15;

// What curl's callbacks share.
struct Streaming {
  static size_t Read(char* data, size_t /*one*/, size_t size, void* own) {
    auto& self = *static_cast<Streaming*>(own);
    const absl::StatusOr<size_t> filled = self.streams.read({data, size});
    self.status.Update(filled.status());
    return filled.value_or(CURL_READFUNC_ABORT);
  }

  static size_t Write(char* data, size_t /*one*/, size_t size, void* own) {
    auto& self = *static_cast<Streaming*>(own);
    long code = 0;
    curl_easy_getinfo(self.handle, CURLINFO_RESPONSE_CODE, &code);
    self.status.Update(code / 100 == 2 ? self.streams.write({data, size})
                                       : AppendToBody({data, size}, kMiB, self.error_body));
    return self.status.ok() ? size : 0;
  }

  static int Wait(void* own, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Streaming*>(own);
    self.status.Update(self.streams.keep_waiting());
    return self.status.ok() ? 0 : 1;
  }

  const Streams& streams;
  CURL* handle;
  absl::Status status;
  std::string error_body;
};

}  // namespace

absl::StatusOr<HttpReply> CallWithStreams(HttpEndpoint endpoint, const Streams& streams) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  GAPLESS_CHECK(kStarted == CURLE_OK);
  endpoint.follows_redirects = false;
  KeptConnection connection;
  Transfer transfer(
      endpoint, connection,
      {.headers =
           streams.read ? HttpHeaders{{"Content-Type", "application/octet-stream"}} : HttpHeaders(),
       .timeout = std::chrono::seconds(kStreamConnectSeconds)},
      std::nullopt, /*admit=*/nullptr);
  GAPLESS_RETURN_IF_ERROR(transfer.Prepare());
  CURL* const handle = transfer.handle();
  Streaming streaming{streams, handle};
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, 0L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kStreamConnectSeconds);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, Streaming::Write);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &streaming);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, Streaming::Wait);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &streaming);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  if (streams.read) {
    curl_easy_setopt(handle, CURLOPT_POST, 1L);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, Streaming::Read);
    curl_easy_setopt(handle, CURLOPT_READDATA, &streaming);
  }
  const CURLcode code = curl_easy_perform(handle);
  GAPLESS_RETURN_IF_ERROR(streaming.status);
  // A server may refuse, and hang up, while the request is still being sent.
  absl::StatusOr<HttpReply> reply =
      transfer.Finish(streaming.error_body.empty() ? code : CURLE_OK).value();
  if (reply.ok()) reply->body = std::move(streaming.error_body);
  return reply;
}

}  // namespace gapless::http
