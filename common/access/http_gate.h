#pragma once

#include <functional>
#include <string>

#include "common/access/access.h"
#include "common/http/http.h"

namespace gapless {

// For a route that can keep to one child. `only_child` is empty when the caller may see them all.
using ScopedHandler =
    std::function<absl::StatusOr<HttpResponse>(HttpRequest&, const std::string& only_child)>;

// Wraps the handlers of one listener in the checks of who calls. It must outlive them.
class HttpGate {
 public:
  HttpGate(Access& access, const HostPort& listen);

  // `route` is the method and the path, such as "GET /metrics".
  HttpHandler Open(std::string route, HttpHandler handler) const;
  HttpHandler Guard(const std::string& route, Right right, ScopedHandler handler) const;
  // The route is about the whole service, so a credential of another child is refused.
  HttpHandler Guard(const std::string& route, Right right, HttpHandler handler) const;

 private:
  absl::Status CheckBrowser(const std::string& route, const HttpRequest& request) const;

  Access& access_;
  const bool checks_host_;
};

}  // namespace gapless
