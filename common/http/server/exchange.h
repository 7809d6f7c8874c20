#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/http/http.h"
#include "common/http/server/connection.h"

namespace gapless {

inline constexpr std::string_view kEndOfHead = "\n\r\n";

using HttpRouter = std::function<HttpResponse(const std::string& method, const std::string& path,
                                              HttpRequest& request)>;

// Answers the request whose headers are in the connection's buffer. Says whether the connection
// can carry another.
bool ServeRequest(Connection& connection, const HttpRouter& router);

}  // namespace gapless
