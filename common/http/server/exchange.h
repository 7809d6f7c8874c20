#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/http/http.h"
#include "common/http/server/connection.h"

// One request and its response. A request's head is its first line and its headers.
namespace gapless::http {

inline constexpr std::string_view kEndOfHead = "\n\r\n";
inline constexpr size_t kMaxHeadBytes = size_t{64} * 1024;

using HttpRouter = std::function<HttpResponse(const std::string& method, const std::string& path,
                                              HttpRequest& request)>;

// Answers the request whose whole head is in the connection's buffer. Says whether the connection
// can carry another.
bool ServeRequest(Connection& connection, const HttpRouter& router);

// Answers with `error` without reading a request, and tells the client that the connection closes.
void RefuseRequest(Connection& connection, const absl::Status& error);

}  // namespace gapless::http
