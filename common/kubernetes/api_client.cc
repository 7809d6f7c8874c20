#include "common/kubernetes/api_client.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::kubernetes {
namespace {

// The server's own limit for a list.
constexpr Millis kPageTimeout = std::chrono::minutes(1);
// How much later than it was asked to a watch may end.
constexpr Millis kWatchGrace = std::chrono::seconds(15);
constexpr uint64_t kMaxErrorBytes = 64 * kKiB;

std::string Parameter(const char* name, const std::string& value) {
  return value.empty() ? "" : absl::StrCat("&", name, "=", http::PercentEscaped(value));
}

}  // namespace

ApiClient::ApiClient(http::HttpEndpoint server, Selection selection)
    : selection_(std::move(selection)), endpoint_(std::move(server)) {
  std::string& path = endpoint_.url.path;
  while (path.ends_with('/')) path.pop_back();
  path += selection_.Path();
  // The connection has one call at a time, and gains nothing from HTTP/2.
  endpoint_.allows_http2 = false;
}

absl::StatusOr<Page> ApiClient::List(const std::string& next) {
  std::string body;
  const auto append = [&](std::string_view piece) {
    return http::AppendToBody(piece, kMaxPageBytes, body);
  };
  GAPLESS_RETURN_IF_ERROR(Get(absl::StrCat("?limit=", kPageObjects, Parameter("continue", next)),
                              {.timeout = kPageTimeout, .stream = append}));
  return ParsePage(selection_.kind, body);
}

absl::Status ApiClient::Watch(const std::string& version, std::chrono::seconds length,
                              const EventSink& sink) {
  std::string line;
  const auto split = [&](std::string_view piece) -> absl::Status {
    while (true) {
      const size_t end = piece.find('\n');
      if (!http::AppendToBody(piece.substr(0, end), kMaxEventBytes, line).ok()) {
        return absl::ResourceExhaustedError("an event is larger than the limit of " +
                                            FormatSize(kMaxEventBytes));
      }
      if (end == std::string_view::npos) return absl::OkStatus();
      piece.remove_prefix(end + 1);
      GAPLESS_RETURN_IF_ERROR(TakeEvent(std::exchange(line, {}), sink));
    }
  };
  GAPLESS_RETURN_IF_ERROR(Get(absl::StrCat("?watch=true&allowWatchBookmarks=true&timeoutSeconds=",
                                           length.count(), Parameter("resourceVersion", version)),
                              {.timeout = length + kWatchGrace, .stream = split}));
  return TakeEvent(line, sink);
}

absl::Status ApiClient::TakeEvent(std::string_view line, const EventSink& sink) const {
  if (line.empty()) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(WatchEvent event, ParseWatchEvent(selection_.kind, line));
  return event.type == WatchEvent::Type::kError ? StatusOf(event.error) : sink(std::move(event));
}

absl::Status ApiClient::Get(std::string query, http::HttpCall call) {
  absl::StrAppend(&query, Parameter("labelSelector", selection_.label_selector),
                  Parameter("fieldSelector", selection_.field_selector));
  endpoint_.url.query = std::move(query);
  call.headers = {{"Accept", "application/json"}};
  call.max_body_bytes = kMaxErrorBytes;
  absl::StatusOr<http::HttpReply> reply = absl::CancelledError("the call was cancelled");
  bool is_done = false;
  loop_.Start(endpoint_, connection_, std::move(call), std::nullopt,
              [&](absl::StatusOr<http::HttpReply> result) {
                reply = std::move(result);
                is_done = true;
              });
  while (!is_done && !is_cancelled_) loop_.Run(Instant::max());
  loop_.End(connection_);
  if (!reply.ok() || reply->ok()) return reply.status();
  return StatusOf({reply->code, ParseErrorMessage(reply->body)});
}

absl::Status ApiClient::StatusOf(const ApiError& error) const {
  const std::string status = absl::StrCat("the status is ", error.code);
  const std::string words =
      error.message.empty() ? "" : "; the server says " + Quoted(error.message);
  switch (error.code) {
    case 401:
      return absl::UnauthenticatedError(status + ": the server does not accept the credential");
    case 403:
      return absl::PermissionDeniedError(
          absl::StrCat(status, ": the account needs ", selection_.NeededRule(), words));
    case 410:
      return absl::AbortedError(status + words);
    default:
      return absl::UnknownError(status + words);
  }
}

void ApiClient::PauseUntil(Instant until) {
  while (!is_cancelled_ && MonotonicNow() < until) loop_.Run(until);
}

void ApiClient::Cancel() {
  is_cancelled_ = true;
  loop_.Wake();
}

}  // namespace gapless::kubernetes
