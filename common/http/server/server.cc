#include "common/http/server/server.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/http/server/dispatcher.h"
#include "common/http/server/exchange.h"
#include "common/http/server/listen_socket.h"

namespace gapless::http {
namespace {

bool TakeSlot(std::atomic<int>& running, int limit) {
  for (int count = running; count < limit;) {
    if (running.compare_exchange_weak(count, count + 1)) return true;
  }
  return false;
}

bool Matches(std::string_view route, std::string_view path) {
  constexpr std::string_view kAnyName = "NAME";
  const size_t name = route.find(kAnyName);
  if (name == std::string_view::npos) return route == path;
  return path.size() > route.size() - kAnyName.size() && path.starts_with(route.substr(0, name)) &&
         path.ends_with(route.substr(name + kAnyName.size()));
}

}  // namespace

HttpServer::HttpServer() = default;
HttpServer::~HttpServer() = default;

void HttpServer::Get(std::string path, HttpHandler handler, std::optional<int> max_concurrent) {
  Add("GET", std::move(path), std::move(handler), max_concurrent);
}

void HttpServer::Post(std::string path, HttpHandler handler, int max_concurrent) {
  Add("POST", std::move(path), std::move(handler), max_concurrent);
}

void HttpServer::Add(std::string method, std::string path, HttpHandler handler,
                     std::optional<int> max_concurrent) {
  GAPLESS_CHECK(dispatcher_ == nullptr);
  Route& route = routes_[{std::move(method), std::move(path)}];
  route.handler = std::move(handler);
  route.max_concurrent = max_concurrent;
}

absl::StatusOr<HostPort> HttpServer::Bind(HostPort address) {
  GAPLESS_ASSIGN_OR_RETURN(ListenSocket socket, ListenSocket::Open(address));
  listener_ = std::move(socket.fd);
  address.port = socket.port;
  return address;
}

void HttpServer::Start(TlsSource tls) {
  GAPLESS_CHECK(listener_.valid());
  int workers = kSharedWorkers;
  for (const auto& [key, route] : routes_) workers += route.max_concurrent.value_or(0);
  dispatcher_ = std::make_unique<HttpDispatcher>(
      std::move(listener_), std::move(tls), workers,
      [this](Connection& connection) { return Serve(connection); });
}

void HttpServer::Stop() { dispatcher_.reset(); }

HttpResponse HttpServer::NoRoute(const std::string& method, const std::string& path) const {
  std::vector<std::string> all;
  std::vector<std::string> methods;
  for (const auto& [key, route] : routes_) {
    // The status page has many files, which would bury the routes in the list.
    const bool is_file = key.second.find('.') != std::string::npos;
    if (!is_file) all.push_back(absl::StrCat(key.first, " ", key.second));
    if (Matches(key.second, path)) methods.push_back(key.first);
  }
  if (methods.empty()) {
    return ErrorResponse(absl::NotFoundError(
        absl::StrCat("there is no ", Quoted(path), "; try ", absl::StrJoin(all, ", "))));
  }
  const std::string allowed = absl::StrJoin(methods, ", ");
  HttpResponse response =
      ErrorResponse(HttpError(405, absl::StrCat(path, " takes ", allowed, ", not ", method)));
  response.headers.emplace_back("Allow", allowed);
  return response;
}

bool HttpServer::Serve(Connection& connection) {
  // The slot is held until the response is written, since a slow reader holds the worker too.
  std::atomic<int>* slot = nullptr;
  const auto router = [&](const std::string& method, const std::string& path,
                          HttpRequest& request) {
    const auto found = std::ranges::find_if(routes_, [&](const auto& entry) {
      return entry.first.first == (method == "HEAD" ? "GET" : method) &&
             Matches(entry.first.second, path);
    });
    if (found == routes_.end()) return NoRoute(method, path);
    Route& route = found->second;
    if (route.max_concurrent) {
      if (!TakeSlot(route.running, *route.max_concurrent)) {
        return ErrorResponse(absl::ResourceExhaustedError(absl::StrCat(
            path, " is at its limit of ", *route.max_concurrent, " requests at once; try again")));
      }
      slot = &route.running;
    }
    absl::StatusOr<HttpResponse> response = route.handler(request);
    return response.ok() ? *std::move(response) : ErrorResponse(response.status());
  };
  const bool reusable = ServeRequest(connection, router);
  if (slot != nullptr) --*slot;
  return reusable;
}

}  // namespace gapless::http
