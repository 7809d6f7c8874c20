#include "common/http/client/client.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "common/base/clock.h"
#include "common/base/read_file.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/http/client/curl_session.h"
#include "common/http/gzip.h"

namespace gapless::http {
namespace {

constexpr uint64_t kMaxSecretBytes = 64 * kKiB;

absl::StatusOr<std::string> ReadSecret(const char* key, const std::string& path) {
  const std::string name = absl::StrCat(key, " ", Quoted(path));
  GAPLESS_ASSIGN_OR_RETURN(std::string secret, ReadFile(path, name, kMaxSecretBytes));
  while (secret.ends_with('\n') || secret.ends_with('\r')) secret.pop_back();
  if (secret.empty() || std::ranges::any_of(secret, absl::ascii_iscntrl)) {
    return absl::FailedPreconditionError(
        absl::StrCat(name, " is not one line of at most ", FormatSize(kMaxSecretBytes)));
  }
  return secret;
}

// The endpoint's headers, its credentials among them.
absl::StatusOr<HttpHeaders> PrivateHeaders(const HttpEndpoint& endpoint) {
  HttpHeaders headers = endpoint.headers;
  const std::string& user = endpoint.username.empty() ? endpoint.url.user : endpoint.username;
  std::string password = endpoint.url.password;
  if (!endpoint.password_file.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(password, ReadSecret("password_file", endpoint.password_file));
  }
  if (!endpoint.bearer_token_file.empty()) {
    GAPLESS_ASSIGN_OR_RETURN(const std::string token,
                             ReadSecret("bearer_token_file", endpoint.bearer_token_file));
    headers.emplace_back("Authorization", absl::StrCat("Bearer ", token));
  } else if (!user.empty() || !password.empty()) {
    headers.emplace_back("Authorization",
                         absl::StrCat("Basic ", absl::Base64Escape(user + ":" + password)));
  }
  return headers;
}

void AddUnlessSet(const HttpHeaders& more, HttpHeaders& headers) {
  for (const auto& header : more) {
    const auto same = [&](const auto& set) {
      return absl::EqualsIgnoreCase(set.first, header.first);
    };
    if (std::ranges::none_of(headers, same)) headers.push_back(header);
  }
}

void SetTls(const HttpEndpoint& endpoint, bool is_own_origin, CurlSession& session) {
  session.Set(CURLOPT_CA_CACHE_TIMEOUT, 0L);
  if (!endpoint.ca_file.empty()) {
    session.Set(CURLOPT_CAINFO, endpoint.ca_file.c_str());
    session.Set(CURLOPT_CAPATH, nullptr);
  }
  if (endpoint.insecure_skip_verify) {
    session.Set(CURLOPT_SSL_VERIFYPEER, 0L);
    session.Set(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  if (is_own_origin && !endpoint.cert_file.empty()) {
    session.Set(CURLOPT_SSLCERT, endpoint.cert_file.c_str());
    session.Set(CURLOPT_SSLKEY, endpoint.key_file.c_str());
  }
}

struct BoundedText {
  uint64_t max_bytes = 0;
  std::string text;
  absl::Status status;

  absl::Status Append(std::string_view piece) {
    if (piece.size() > max_bytes - text.size()) {
      status = absl::OutOfRangeError(
          absl::StrCat("the body is larger than the limit of ", FormatSize(max_bytes)));
    }
    text += piece.substr(0, max_bytes - text.size());
    return status;
  }

  static size_t AppendFromCurl(char* data, size_t /*one*/, size_t size, void* self) {
    return static_cast<BoundedText*>(self)->Append({data, size}).ok() ? size : 0;
  }
};

// curl's own decoder takes a gzip stream that ends early for a whole one.
absl::Status Decode(const std::string& encoding, uint64_t max_bytes, std::string& body) {
  if (body.empty() || encoding.empty() || absl::EqualsIgnoreCase(encoding, "identity")) {
    return absl::OkStatus();
  }
  if (!absl::EqualsIgnoreCase(encoding, "gzip")) {
    return absl::UnimplementedError(
        absl::StrCat("the body has Content-Encoding ", Quoted(encoding), "; expected gzip"));
  }
  BoundedText plain{max_bytes};
  absl::Status status = Gunzip([&](const ByteSink& sink) { return sink(body); },
                               [&](std::string_view piece) { return plain.Append(piece); });
  body = std::move(plain.text);
  return status;
}

}  // namespace

HttpClient::HttpClient(HttpEndpoint endpoint)
    : endpoint_(std::move(endpoint)), session_(std::make_unique<CurlSession>()) {}

HttpClient::~HttpClient() = default;

absl::StatusOr<HttpReply> HttpClient::Get(const HttpCall& call) {
  return Follow(call, std::nullopt);
}

absl::StatusOr<HttpReply> HttpClient::Post(const HttpCall& call, std::string_view body) {
  return Follow(call, body);
}

absl::StatusOr<HttpReply> HttpClient::Follow(const HttpCall& call,
                                             std::optional<std::string_view> body) {
  const Instant deadline = MonotonicNow() + call.timeout;
  Url url = endpoint_.url;
  std::string redirected_to;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    absl::StatusOr<HttpReply> reply = Send(url, call, deadline, body);
    if (!reply.ok() && redirects > 0) {
      return absl::Status(
          reply.status().code(),
          absl::StrCat(reply.status().message(), ", after a redirect to ", Quoted(redirected_to)));
    }
    if (!reply.ok()) return reply;
    reply->redirected_to = redirected_to;
    const std::string location = session_->Text(CURLINFO_REDIRECT_URL);
    if (location.empty()) return reply;
    absl::StatusOr<Url> next = Url::Parse(location);
    if (!next.ok()) {
      return absl::UnavailableError(absl::StrCat("bad redirect: ", next.status().message()));
    }
    reply->redirected_to = redirected_to = next->origin + next->path;
    const bool keeps_body = reply->code == 307 || reply->code == 308;
    const bool drops_tls = url.origin.starts_with("https:") && !next->origin.starts_with("https:");
    if (body && (!keeps_body || drops_tls)) return reply;
    url = *std::move(next);
  }
  return absl::UnavailableError(absl::StrCat("more redirects than the limit of ", kMaxRedirects));
}

void HttpClient::Cancel() { session_->Cancel(); }

absl::StatusOr<HttpReply> HttpClient::Send(const Url& url, const HttpCall& call, Instant deadline,
                                           std::optional<std::string_view> body) {
  const bool is_own_origin = url.origin == endpoint_.url.origin;
  GAPLESS_ASSIGN_OR_RETURN(HttpHeaders headers,
                           is_own_origin ? PrivateHeaders(endpoint_) : HttpHeaders());
  AddUnlessSet(call.headers, headers);
  // The empty value keeps curl from sending an Expect header of its own.
  AddUnlessSet({{"User-Agent", absl::StrCat("Gapless/", ToAbsl(Version()))}, {"Expect", ""}},
               headers);
  curl_slist* lines = nullptr;
  const absl::Cleanup free_lines = [&] { curl_slist_free_all(lines); };
  for (const auto& [name, value] : headers) {
    lines = curl_slist_append(lines, absl::StrCat(name, ": ", value).c_str());
  }

  CurlSession& session = *session_;
  BoundedText received{call.max_body_bytes};
  const Millis left = std::max(Millis(1), std::chrono::ceil<Millis>(deadline - MonotonicNow()));
  session.Reset();
  session.Set(CURLOPT_URL, absl::StrCat(url.origin, url.path, url.query).c_str());
  session.Set(CURLOPT_HTTPHEADER, lines);
  session.Set(CURLOPT_TIMEOUT_MS, static_cast<long>(left.count()));
  session.Set(CURLOPT_WRITEFUNCTION, BoundedText::AppendFromCurl);
  session.Set(CURLOPT_WRITEDATA, &received);
  if (url.address.IsLoopback()) session.Set(CURLOPT_PROXY, "");
  if (body) {
    session.Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body->size()));
    session.Set(CURLOPT_POSTFIELDS, body->empty() ? "" : body->data());
  }
  SetTls(endpoint_, is_own_origin, session);

  const absl::Status sent = session.Perform();
  if (absl::IsDeadlineExceeded(sent)) {
    return absl::DeadlineExceededError(
        absl::StrCat("no whole reply within the time-out of ", FormatDuration(call.timeout)));
  }
  if (received.status.ok()) GAPLESS_RETURN_IF_ERROR(sent);
  HttpReply reply{
      .code = static_cast<int>(session.Info<long>(CURLINFO_RESPONSE_CODE)),
      .content_type = session.Text(CURLINFO_CONTENT_TYPE),
      .retry_after = std::chrono::seconds(std::clamp<curl_off_t>(
          session.Info<curl_off_t>(CURLINFO_RETRY_AFTER), 0, std::numeric_limits<int>::max())),
      .body = std::move(received.text)};
  received.status.Update(
      Decode(session.Header("Content-Encoding"), call.max_body_bytes, reply.body));
  if (reply.ok()) GAPLESS_RETURN_IF_ERROR(received.status);
  return reply;
}

}  // namespace gapless::http
