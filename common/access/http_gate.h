#pragma once

#include <functional>
#include <string>

#include "common/access/access.h"
#include "common/http/http.h"

namespace gapless::access {

// The handler of a route that can confine its answer to one child. `only_child` is empty when the
// caller may see every child.
using ScopedHandler = std::function<absl::StatusOr<http::HttpResponse>(
    http::HttpRequest&, const std::string& only_child)>;

// Wraps the handlers of one listener in access checks. The gate must outlive the wrapped handlers.
// A `route` is the method and the path, such as "GET /metrics".
class HttpGate {
 public:
  HttpGate(Access& access, const HostPort& listen);

  // Needs no credential, but refuses requests that another site's page makes through a browser.
  http::HttpHandler Open(std::string route, http::HttpHandler handler) const;
  // Like Open, and also needs a credential that has `right`.
  http::HttpHandler Guard(const std::string& route, Right right, ScopedHandler handler) const;
  // For a route about the whole service. A credential that is confined to a child is refused,
  // unless this service is that child.
  http::HttpHandler Guard(const std::string& route, Right right, http::HttpHandler handler) const;

 private:
  absl::Status CheckBrowser(const std::string& route, const http::HttpRequest& request) const;

  Access& access_;
  const bool checks_host_;
  const bool goes_by_user_;  // As for admin calls, where no credential tells callers apart.
};

}  // namespace gapless::access
