#include "common/access/http_gate.h"

#include <arpa/inet.h>

#include <utility>

#include "absl/strings/match.h"
#include "common/access/local_user.h"

namespace gapless::access {
namespace {

// In DNS rebinding, a web site points its own name at loopback, and the browser then lets the
// site's pages read our answers. The Host header of such a request has that name: never an IP
// address, and never localhost.
bool MayBeRebound(const std::string& host_header) {
  if (host_header.empty() || host_header.starts_with('[')) return false;
  const std::string host = host_header.substr(0, host_header.find(':'));
  in_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) != 1 &&
         !absl::EqualsIgnoreCase(host, "localhost") &&
         !absl::EndsWithIgnoreCase(host, ".localhost");
}

// Current browsers send Sec-Fetch-Site, older ones only Origin, and other clients neither.
bool IsCrossOrigin(const http::HttpRequest& request) {
  if (const std::string site = request.Header("Sec-Fetch-Site"); !site.empty()) {
    return site != "same-origin" && site != "none";
  }
  const std::string origin = request.Header("Origin");
  return !origin.empty() && !absl::EndsWithIgnoreCase(origin, "://" + request.Header("Host"));
}

http::HttpResponse Challenge(const http::HttpRequest& request, const absl::Status& refusal) {
  http::HttpResponse response = http::ErrorResponse(refusal);
  if (absl::IsUnauthenticated(refusal)) {
    // Offering Basic makes a browser prompt for the token, as a password. The status page has its
    // own prompt, and marks its requests with X-Requested-With.
    if (request.Header("X-Requested-With").empty()) {
      response.headers.emplace_back("WWW-Authenticate", "Basic realm=\"gapless\"");
    }
    response.headers.emplace_back("WWW-Authenticate", "Bearer realm=\"gapless\"");
  }
  return response;
}

}  // namespace

// Over TLS a rebound name fails the browser's check of the certificate.
HttpGate::HttpGate(Access& access, const HostPort& listen)
    : access_(access),
      checks_host_(listen.IsLoopback() && access.options().cert_file.empty()),
      goes_by_user_(listen.IsLoopback() && access.options().token_file.empty()) {}

absl::Status HttpGate::CheckBrowser(const std::string& route,
                                    const http::HttpRequest& request) const {
  if (checks_host_ && MayBeRebound(request.Header("Host"))) {
    return absl::PermissionDeniedError(
        "the Host header must be localhost or an address, so that web pages cannot reach a service "
        "on loopback; have a proxy send Host: localhost");
  }
  if (!route.starts_with("GET ") && IsCrossOrigin(request)) {
    return absl::PermissionDeniedError("a web page of another origin may not make this request");
  }
  return absl::OkStatus();
}

http::HttpHandler HttpGate::Open(std::string route, http::HttpHandler handler) const {
  return [this, route = std::move(route), handler = std::move(handler)](
             http::HttpRequest& request) -> absl::StatusOr<http::HttpResponse> {
    const absl::Status status = CheckBrowser(route, request);
    if (!status.ok()) return access_.denials().Note(request.caller().address, route, status);
    return handler(request);
  };
}

http::HttpHandler HttpGate::Guard(const std::string& route, Right right,
                                  ScopedHandler handler) const {
  return Open(route,
              [this, route, right, handler = std::move(handler)](
                  http::HttpRequest& request) -> absl::StatusOr<http::HttpResponse> {
                const http::HttpCaller caller = request.caller();
                if (right == Right::kAdmin && goes_by_user_) {
                  const absl::Status is_owner =
                      CheckCallerIsOwner({caller.address, caller.port}, caller.called_port);
                  if (!is_owner.ok())
                    return access_.denials().Note(caller.address, route, is_owner);
                }
                const absl::StatusOr<std::string> only_child =
                    access_.Authorize({.token = TokenOfHeader(request.Header("Authorization")),
                                       .chain_pem = caller.chain_pem},
                                      right);
                if (only_child.ok()) return handler(request, *only_child);
                return Challenge(
                    request, access_.denials().Note(caller.address, route, only_child.status()));
              });
}

http::HttpHandler HttpGate::Guard(const std::string& route, Right right,
                                  http::HttpHandler handler) const {
  return Guard(route, right,
               [this, route, handler = std::move(handler)](
                   http::HttpRequest& request,
                   const std::string& child) -> absl::StatusOr<http::HttpResponse> {
                 const absl::Status status = access_.CheckScope(child, "");
                 if (status.ok()) return handler(request);
                 return access_.denials().Note(request.caller().address, route, status);
               });
}

}  // namespace gapless::access
