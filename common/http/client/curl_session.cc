#include "common/http/client/curl_session.h"

#include <limits>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "common/base/status.h"

namespace gapless::http {

CurlSession::CurlSession() {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_ = curl_multi_init();
  easy_ = curl_easy_init();
  GAPLESS_CHECK(kStarted == CURLE_OK && multi_ != nullptr && easy_ != nullptr);
}

CurlSession::~CurlSession() {
  curl_easy_cleanup(easy_);
  curl_multi_cleanup(multi_);
}

void CurlSession::Reset() {
  curl_easy_reset(easy_);
  Set(CURLOPT_ERRORBUFFER, detail_.data());
  Set(CURLOPT_NOSIGNAL, 1L);
  // Otherwise a time-out or a cancel waits for a name lookup that hangs.
  Set(CURLOPT_QUICK_EXIT, 1L);
}

absl::Status CurlSession::Perform() {
  CURLMcode fault = curl_multi_add_handle(multi_, easy_);
  const absl::Cleanup remove = [this] { curl_multi_remove_handle(multi_, easy_); };
  while (fault == CURLM_OK && !is_cancelled_) {
    int count = 0;
    fault = curl_multi_perform(multi_, &count);
    if (const CURLMsg* done = curl_multi_info_read(multi_, &count)) {
      return StatusOf(done->data.result);
    }
    // The wait needs no limit, since curl ends it when the transfer times out.
    if (fault == CURLM_OK) {
      fault = curl_multi_poll(multi_, nullptr, 0, std::numeric_limits<int>::max(), nullptr);
    }
  }
  if (is_cancelled_) return absl::CancelledError("the call was cancelled");
  return absl::UnavailableError(curl_multi_strerror(fault));
}

// Leaves out most of curl's details, which vary from call to call or may quote a proxy's password.
absl::Status CurlSession::StatusOf(CURLcode code) const {
  switch (code) {
    case CURLE_OK:
      return absl::OkStatus();
    case CURLE_OPERATION_TIMEDOUT:
      return absl::DeadlineExceededError(curl_easy_strerror(code));
    case CURLE_PARTIAL_FILE:
      return absl::UnavailableError("the body was cut short");
    case CURLE_COULDNT_CONNECT:
      return absl::UnavailableError(absl::StrCat(
          "cannot connect: ", std::generic_category().message(Info<long>(CURLINFO_OS_ERRNO))));
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_RECV_ERROR:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CONNECT_ERROR:
      return absl::UnavailableError(absl::StrCat(curl_easy_strerror(code), ": ", detail_.data()));
    default:
      return absl::UnavailableError(curl_easy_strerror(code));
  }
}

std::string CurlSession::Text(CURLINFO info) const {
  const char* const text = Info<const char*>(info);
  return text == nullptr ? "" : text;
}

std::string CurlSession::Header(const char* name) const {
  curl_header* header = nullptr;
  return curl_easy_header(easy_, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                  : "";
}

void CurlSession::Cancel() {
  is_cancelled_ = true;
  curl_multi_wakeup(multi_);
}

}  // namespace gapless::http
