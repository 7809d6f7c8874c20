#include "common/http/client/stream.h"

#include <curl/curl.h>

#include <optional>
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

  static int Wait(void* own, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Streaming*>(own);
    self.status.Update(self.streams.keep_waiting());
    return self.status.ok() ? 0 : 1;
  }

  const Streams& streams;
  absl::Status status;
};

}  // namespace

absl::StatusOr<HttpReply> CallWithStreams(HttpEndpoint endpoint, const Streams& streams) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  GAPLESS_CHECK(kStarted == CURLE_OK);
  endpoint.follows_redirects = false;
  KeptConnection connection;
  HttpCall call{.timeout = std::chrono::seconds(kStreamConnectSeconds), .stream = streams.write};
  if (streams.read) call.headers = {{"Content-Type", "application/octet-stream"}};
  Transfer transfer(endpoint, connection, std::move(call), std::nullopt,
                    [](size_t /*bytes*/) { return true; });
  GAPLESS_RETURN_IF_ERROR(transfer.Prepare());
  CURL* const handle = transfer.handle();
  Streaming streaming{streams};
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, 0L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kStreamConnectSeconds);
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
  long answered = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &answered);
  return transfer.Finish(answered >= 400 ? CURLE_OK : code).value();
}

}  // namespace gapless::http
