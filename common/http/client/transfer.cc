#include "common/http/client/transfer.h"

#include <algorithm>
#include <limits>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/base/clock.h"
#include "common/base/raw.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/http/client/request_headers.h"

namespace gapless::http {
namespace {

constexpr long kIdleConnectionSeconds = 330;
// The system's authorities take tens of milliseconds to load, and most of a megabyte to hold.
constexpr long kSystemAuthoritiesSeconds = 60;
constexpr long kKeepaliveIdleSeconds = 30;
constexpr long kKeepaliveIntervalSeconds = 3;
constexpr long kReceiveBufferBytes = 64L * 1024;

void AddUnlessSet(const HttpHeaders& more, HttpHeaders& headers) {
  for (const auto& header : more) {
    const auto same = [&](const auto& set) {
      return absl::EqualsIgnoreCase(set.first, header.first);
    };
    if (std::ranges::none_of(headers, same)) headers.push_back(header);
  }
}

curl_slist* LinesOf(const HttpHeaders& headers) {
  curl_slist* lines = nullptr;
  for (const auto& [name, value] : headers) {
    lines = curl_slist_append(lines, absl::StrCat(name, ": ", value).c_str());
  }
  return lines;
}

long CurlVersionOf(TlsVersion version) {
  constexpr std::array<long, 5> kVersions{CURL_SSLVERSION_DEFAULT, CURL_SSLVERSION_TLSv1_0,
                                          CURL_SSLVERSION_TLSv1_1, CURL_SSLVERSION_TLSv1_2,
                                          CURL_SSLVERSION_TLSv1_3};
  return kVersions.at(Raw(version));
}

}  // namespace

Transfer::Transfer(const HttpEndpoint& endpoint, KeptConnection& connection, HttpCall call,
                   std::optional<std::string_view> body, Admit admit)
    : endpoint_(endpoint),
      share_(connection.ShareFor(endpoint)),
      call_(std::move(call)),
      body_(body),
      admit_(std::move(admit)),
      deadline_(MonotonicNow() + call_.timeout),
      url_(endpoint.url) {
  GAPLESS_CHECK(easy_ != nullptr);
  Set(CURLOPT_SHARE, share_);
}

absl::Status Transfer::Prepare() {
  if (redirects_ > 0) curl_easy_reset(handle());
  Set(CURLOPT_ERRORBUFFER, detail_.data());
  Set(CURLOPT_NOSIGNAL, 1L);
  // Otherwise a time-out or a cancel waits for a name lookup that hangs.
  Set(CURLOPT_QUICK_EXIT, 1L);
  Set(CURLOPT_MAXAGE_CONN, kIdleConnectionSeconds);
  Set(CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  Set(CURLOPT_URL, absl::StrCat(RequestedOrigin(), url_.path, url_.query).c_str());
  const Millis left = std::max(Millis(1), std::chrono::ceil<Millis>(deadline_ - MonotonicNow()));
  Set(CURLOPT_TIMEOUT_MS, static_cast<long>(left.count()));
  Set(CURLOPT_WRITEFUNCTION, Receive);
  Set(CURLOPT_WRITEDATA, this);
  if (!endpoint_.allows_http2) Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  // A stream may be silent for long, and would not notice that its server has vanished.
  if (call_.stream) {
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_TCP_KEEPIDLE, kKeepaliveIdleSeconds);
    Set(CURLOPT_TCP_KEEPINTVL, kKeepaliveIntervalSeconds);
  }
  if (body_) {
    Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body_->size()));
    Set(CURLOPT_POSTFIELDS, body_->empty() ? "" : body_->data());
  }
  SetTls();
  absl::Status status = SetHeaders();
  status.Update(SetProxy());
  return status.ok() ? status : AfterRedirect(status);
}

// curl checks a certificate against the host in its URL. So a server_name goes there, while the
// connection and the Host header go to the true host.
std::string Transfer::RequestedOrigin() const {
  if (endpoint_.server_name.empty() || !is_tls() || !is_own_origin()) return url_.origin;
  return "https://" + HostPort{endpoint_.server_name, url_.address.port}.ToString();
}

absl::Status Transfer::SetHeaders() {
  GAPLESS_ASSIGN_OR_RETURN(HttpHeaders headers,
                           is_own_origin() ? PrivateHeaders(endpoint_) : HttpHeaders());
  AddUnlessSet(call_.headers, headers);
  // The empty value keeps curl from sending an Expect header of its own.
  AddUnlessSet({{"User-Agent", absl::StrCat("Gapless/", ToAbsl(Version()))}, {"Expect", ""}},
               headers);
  if (RequestedOrigin() != url_.origin) {
    AddUnlessSet({{"Host", url_.origin.substr(url_.origin.rfind('/') + 1)}}, headers);
    connect_to_.reset(curl_slist_append(nullptr, ("::" + url_.address.ToString()).c_str()));
    Set(CURLOPT_CONNECT_TO, connect_to_.get());
  }
  headers_.reset(LinesOf(headers));
  Set(CURLOPT_HTTPHEADER, headers_.get());
  return absl::OkStatus();
}

absl::Status Transfer::SetProxy() {
  if (!endpoint_.proxy) {
    if (url_.address.IsLoopback()) Set(CURLOPT_PROXY, "");
    return absl::OkStatus();
  }
  Set(CURLOPT_PROXY, endpoint_.proxy->c_str());
  Set(CURLOPT_NOPROXY, endpoint_.no_proxy.c_str());
  // Without TLS there is no CONNECT, and the proxy would pass these headers on to the server.
  if (!is_tls()) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(const HttpHeaders headers, ProxyHeaders(endpoint_));
  proxy_headers_.reset(LinesOf(headers));
  Set(CURLOPT_PROXYHEADER, proxy_headers_.get());
  return absl::OkStatus();
}

void Transfer::SetTls() {
  const bool has_authorities = !endpoint_.ca_file.empty() || !endpoint_.ca_pem.empty();
  Set(CURLOPT_CA_CACHE_TIMEOUT, has_authorities ? 0L : kSystemAuthoritiesSeconds);
  Set(CURLOPT_CAPATH, nullptr);
  if (has_authorities) {
    Set(CURLOPT_CAINFO, endpoint_.ca_file.empty() ? nullptr : endpoint_.ca_file.c_str());
    SetPem(CURLOPT_CAINFO_BLOB, endpoint_.ca_pem);
  }
  if (endpoint_.insecure_skip_verify) {
    Set(CURLOPT_SSL_VERIFYPEER, 0L);
    Set(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  Set(CURLOPT_SSLVERSION,
      CurlVersionOf(endpoint_.min_tls_version) | CurlVersionOf(endpoint_.max_tls_version) << 16);
  if (!is_own_origin()) return;
  if (!endpoint_.cert_file.empty()) Set(CURLOPT_SSLCERT, endpoint_.cert_file.c_str());
  if (!endpoint_.key_file.empty()) Set(CURLOPT_SSLKEY, endpoint_.key_file.c_str());
  SetPem(CURLOPT_SSLCERT_BLOB, endpoint_.cert_pem);
  SetPem(CURLOPT_SSLKEY_BLOB, endpoint_.key_pem);
}

void Transfer::SetPem(CURLoption option, const std::string& pem) {
  if (pem.empty()) return;
  std::string copy = pem;  // curl asks for a pointer that it could write through.
  curl_blob blob{copy.data(), copy.size(), CURL_BLOB_COPY};
  Set(option, &blob);
}

size_t Transfer::Receive(char* data, size_t /*one*/, size_t size, void* self) {
  Transfer& transfer = *static_cast<Transfer*>(self);
  if (transfer.call_.stream && transfer.Info<long>(CURLINFO_RESPONSE_CODE) / 100 == 2) {
    transfer.receiving_.Update(transfer.call_.stream({data, size}));
    return transfer.receiving_.ok() ? size : 0;
  }
  if (!transfer.admit_(size)) return CURL_WRITEFUNC_PAUSE;
  transfer.receiving_.Update(
      AppendToBody({data, size}, transfer.call_.max_body_bytes, transfer.received_));
  return transfer.receiving_.ok() ? size : 0;
}

std::optional<absl::StatusOr<HttpReply>> Transfer::Finish(CURLcode code) {
  absl::StatusOr<HttpReply> reply = TakeReply(code);
  if (!reply.ok()) return AfterRedirect(reply.status());
  const std::string location = Text(CURLINFO_REDIRECT_URL);
  if (location.empty()) return reply;
  absl::StatusOr<Url> next = Url::Parse(location);
  if (!next.ok()) {
    return absl::UnavailableError(absl::StrCat("bad redirect: ", next.status().message()));
  }
  if (next->origin.starts_with("https:") &&
      "https://" + next->address.ToString() == RequestedOrigin()) {
    next->origin = url_.origin;
    next->address = url_.address;
  }
  reply->redirected_to = redirected_to_ = next->origin + next->path;
  const bool keeps_body = reply->code == 307 || reply->code == 308;
  const bool drops_tls = is_tls() && !next->origin.starts_with("https:");
  if (!endpoint_.follows_redirects || (body_ && (!keeps_body || drops_tls))) return reply;
  if (++redirects_ > kMaxRedirects) {
    return absl::UnavailableError(absl::StrCat("more redirects than the limit of ", kMaxRedirects));
  }
  url_ = *std::move(next);
  return std::nullopt;
}

absl::StatusOr<HttpReply> Transfer::TakeReply(CURLcode code) {
  const absl::Status receiving = std::exchange(receiving_, {});
  if (receiving.ok() || code == CURLE_OPERATION_TIMEDOUT) GAPLESS_RETURN_IF_ERROR(StatusOf(code));
  HttpReply reply{.code = static_cast<int>(Info<long>(CURLINFO_RESPONSE_CODE)),
                  .retry_after = std::chrono::seconds(std::clamp<curl_off_t>(
                      Info<curl_off_t>(CURLINFO_RETRY_AFTER), 0, std::numeric_limits<int>::max())),
                  .body = std::exchange(received_, {}),
                  .redirected_to = redirected_to_};
  if (reply.ok()) GAPLESS_RETURN_IF_ERROR(receiving);
  for (curl_header* header = curl_easy_nextheader(handle(), CURLH_HEADER, -1, nullptr);
       header != nullptr; header = curl_easy_nextheader(handle(), CURLH_HEADER, -1, header)) {
    const auto& [name, value] =
        reply.headers.emplace_back(absl::AsciiStrToLower(header->name), header->value);
    // Of several, Prometheus takes the first, and curl the last.
    if (name == "content-type" && header->index == 0) reply.content_type = value;
    if (name == "content-encoding") reply.content_encoding = value;
  }
  return reply;
}

// Leaves out most of curl's details, which vary from call to call or may quote a proxy's password.
absl::Status Transfer::StatusOf(CURLcode code) const {
  switch (code) {
    case CURLE_OK:
      return absl::OkStatus();
    case CURLE_OPERATION_TIMEDOUT:
      return absl::DeadlineExceededError(
          absl::StrCat("no whole reply within the time-out of ", FormatDuration(call_.timeout)));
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

absl::Status Transfer::AfterRedirect(const absl::Status& error) const {
  if (redirects_ == 0) return error;
  return {error.code(),
          absl::StrCat(error.message(), ", after a redirect to ", Quoted(redirected_to_))};
}

std::string Transfer::Text(CURLINFO info) const {
  const char* const text = Info<const char*>(info);
  return text == nullptr ? "" : text;
}

}  // namespace gapless::http
