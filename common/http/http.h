#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

// What a handler of HTTP requests sees.
namespace gapless::http {

// Takes the next piece of a body. An error ends the transfer.
using ByteSink = std::function<absl::Status(std::string_view)>;
// Writes a whole body to the sink, piece by piece.
using ByteSource = std::function<absl::Status(const ByteSink&)>;

struct HttpCaller {
  std::string address;    // Without the port.
  std::string chain_pem;  // The client's certificates, unverified. Empty without any.
  uint16_t port = 0;
  uint16_t called_port = 0;
};

class HttpRequest {
 public:
  virtual ~HttpRequest() = default;

  virtual HttpCaller caller() const = 0;

  // Decoded, and without the parameters.
  virtual std::string Path() const = 0;

  // Empty when absent. The case of `name` does not matter.
  virtual std::string Header(std::string_view name) const = 0;

  // The values of a query parameter, decoded and in order. A parameter that the handler has not
  // asked for by the time that it reads the body or returns is unknown, and the answer is a 400.
  virtual std::vector<std::string> Params(std::string_view name) const = 0;

  // For a route of Prometheus's API. From now on no parameter is unknown, and Params also gives
  // those of a body that is a URL-encoded form, before the URL's. Any other body is left unread.
  virtual absl::Status ReadForm(uint64_t max_bytes) = 0;

  // Streams a plain or gzipped body to `sink`, and succeeds only if all of it has arrived.
  // `max_bytes` holds both before and after gunzip. A request's body can be read once.
  virtual absl::Status ReadBody(uint64_t max_bytes, const ByteSink& sink) = 0;

  // A body with Content-Encoding: snappy, or with none named, still compressed.
  virtual absl::StatusOr<std::string> ReadSnappyBody(uint64_t max_bytes) = 0;

  // Whether the client has closed its side of the connection.
  virtual bool IsAbandoned() const { return false; }
};

struct HttpResponse {
  int code = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  // If set, this replaces `body`, and is sent in chunks after the headers have gone out. An error
  // breaks off the response, so that the client cannot take a part for the whole.
  ByteSource stream;
  std::vector<std::pair<std::string, std::string>> headers;
  // A client that stops reading keeps the response's memory from other requests. Once the client
  // has read nothing for 10 s, the server calls this each second, and true breaks off the response.
  std::function<bool()> is_in_the_way;
  // Someone is waiting for it, so gzip should be quick rather than thorough.
  bool is_urgent = false;
};

// The request outlives the response's `stream`.
using HttpHandler = std::function<absl::StatusOr<HttpResponse>(HttpRequest&)>;

// An error for which ErrorResponse() gives `code`, such as 413 or 415.
absl::Status HttpError(int code, std::string_view message);

// The message as plain text. Overload is a 503, since Prometheus drops a batch on 429.
HttpResponse ErrorResponse(const absl::Status& error);

}  // namespace gapless::http
