#pragma once

#include <curl/curl.h>

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/http/client/call.h"
#include "common/http/client/kept_connection.h"

namespace gapless::http {

// One call with its redirects, as a series of requests on a libcurl handle. For CallLoop.
class Transfer {
 public:
  // Asked before a piece is added to the body. A refusal pauses the handle.
  using Admit = std::function<bool(size_t bytes)>;

  // With a `body` the call is a POST. It, `endpoint` and `connection` must outlive the transfer.
  Transfer(const HttpEndpoint& endpoint, KeptConnection& connection, HttpCall call,
           std::optional<std::string_view> body, Admit admit);

  CURL* handle() const { return easy_.get(); }

  // Sets the handle up for the next request.
  absl::Status Prepare();
  // Takes the outcome of that request. Returns nothing if a redirect is to be followed.
  std::optional<absl::StatusOr<HttpReply>> Finish(CURLcode code);

 private:
  using HeaderLines = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(handle(), option, value);
  }
  template <typename Value>
  Value Info(CURLINFO info) const {
    Value value{};
    curl_easy_getinfo(handle(), info, &value);
    return value;
  }
  std::string Text(CURLINFO info) const;
  static size_t Receive(char* data, size_t one, size_t size, void* self);

  bool is_own_origin() const { return url_.origin == endpoint_.url.origin; }
  bool is_tls() const { return url_.origin.starts_with("https:"); }
  std::string RequestedOrigin() const;
  absl::Status SetHeaders();
  absl::Status SetProxy();
  void SetTls();
  void SetPem(CURLoption option, const std::string& pem);
  absl::Status StatusOf(CURLcode code) const;
  absl::StatusOr<HttpReply> TakeReply(CURLcode code);
  absl::Status AfterRedirect(const absl::Status& error) const;

  const HttpEndpoint& endpoint_;
  void* const share_;
  const HttpCall call_;
  const std::optional<std::string_view> body_;
  const Admit admit_;
  const Instant deadline_;
  Url url_;
  int redirects_ = 0;
  std::string redirected_to_;
  std::string received_;
  absl::Status receiving_;
  HeaderLines headers_{nullptr, curl_slist_free_all};
  HeaderLines proxy_headers_{nullptr, curl_slist_free_all};
  HeaderLines connect_to_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> detail_{};
  // Last, since it points to the other members.
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace gapless::http
