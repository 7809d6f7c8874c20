#pragma once

#include <cstdint>
#include <string>

#include "common/http/http.h"
#include "common/http/server/connection.h"

namespace gapless {

// Reads one request's body. httplib's own reader takes a broken chunk or half a gzip stream for a
// clean end, and buffers a chunk's header without a limit.
class HttpBody {
 public:
  // `request` gives the headers. Both outlive the body.
  HttpBody(const HttpRequest* request, Connection* connection);

  // As in HttpRequest.
  absl::Status Read(uint64_t max_bytes, const ByteSink& sink);
  absl::StatusOr<std::string> ReadSnappy(uint64_t max_bytes);

  // Whether the next byte on the connection begins another request.
  bool consumed() const;

 private:
  std::string Keyword(std::string_view header) const;
  absl::Status ReadRaw(uint64_t max_bytes, const ByteSink& sink);
  absl::Status ReadChunks(const ByteSink& sink);
  absl::Status ReadExactly(uint64_t size, const ByteSink& sink);
  absl::StatusOr<std::string> ReadLine();

  const HttpRequest* request_;
  Connection* connection_;
  bool read_to_end_ = false;
};

}  // namespace gapless
