#include "common/http/server/http_body.h"

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/http/gzip.h"

namespace gapless {
namespace {

constexpr size_t kMaxChunkLineBytes = 4096;
constexpr int kMaxTrailers = 64;

absl::Status TooLarge(uint64_t max_bytes) {
  return HttpError(413, absl::StrCat("the body is larger than the limit of ", FormatSize(max_bytes),
                                     "; send it in parts"));
}

absl::Status BrokenChunk() { return absl::InvalidArgumentError("the chunked body is malformed"); }

absl::Status Unsupported(std::string_view encoding, const char* supported) {
  return HttpError(415, absl::StrCat("Content-Encoding ", Quoted(encoding),
                                     " is not supported here; use ", supported));
}

ByteSink Limited(uint64_t max_bytes, const ByteSink& sink) {
  return [max_bytes, &sink, total = uint64_t{0}](std::string_view piece) mutable {
    total += piece.size();
    return total > max_bytes ? TooLarge(max_bytes) : sink(piece);
  };
}

}  // namespace

HttpBody::HttpBody(const HttpRequest* request, Connection* connection)
    : request_(request), connection_(connection) {}

absl::Status HttpBody::Read(uint64_t max_bytes, const ByteSink& sink) {
  const std::string encoding = Keyword("Content-Encoding");
  if (encoding.empty() || encoding == "identity") return ReadRaw(max_bytes, sink);
  if (encoding != "gzip" && encoding != "x-gzip") return Unsupported(encoding, "gzip or none");
  return Gunzip([&](const ByteSink& inflate) { return ReadRaw(max_bytes, inflate); },
                Limited(max_bytes, sink));
}

absl::StatusOr<std::string> HttpBody::ReadSnappy(uint64_t max_bytes) {
  const std::string encoding = Keyword("Content-Encoding");
  if (!encoding.empty() && encoding != "snappy") return Unsupported(encoding, "snappy");
  std::string body;
  const auto append = [&](std::string_view piece) {
    body += piece;
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(ReadRaw(max_bytes, append));
  return body;
}

bool HttpBody::consumed() const {
  const std::string length = Keyword("Content-Length");
  return read_to_end_ ||
         (Keyword("Transfer-Encoding").empty() && (length.empty() || length == "0"));
}

std::string HttpBody::Keyword(std::string_view header) const {
  return absl::AsciiStrToLower(request_->Header(header));
}

absl::Status HttpBody::ReadRaw(uint64_t max_bytes, const ByteSink& sink) {
  if (Keyword("Content-Type").starts_with("multipart/")) {
    return HttpError(415,
                     "a multipart form is not supported; send the data itself as the body, as "
                     "curl --data-binary @FILE does");
  }
  if (consumed()) return absl::OkStatus();
  const std::string transfer = Keyword("Transfer-Encoding");
  const std::string declared = Keyword("Content-Length");
  uint64_t length = 0;
  if (transfer.empty() ? !absl::SimpleAtoi(declared, &length)
                       : transfer != "chunked" || !declared.empty()) {
    return absl::InvalidArgumentError(
        "expected either one Content-Length or Transfer-Encoding: chunked");
  }
  if (length > max_bytes) return TooLarge(max_bytes);
  // Only now, so that a client that asks first sends nothing that is refused anyway.
  if (Keyword("Expect") == "100-continue") {
    GAPLESS_RETURN_IF_ERROR(connection_->Write("HTTP/1.1 100 Continue\r\n\r\n"));
  }
  absl::Status status =
      transfer.empty() ? ReadExactly(length, sink) : ReadChunks(Limited(max_bytes, sink));
  read_to_end_ = status.ok();
  return status;
}

absl::Status HttpBody::ReadChunks(const ByteSink& sink) {
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const std::string header, ReadLine());
    uint64_t size = 0;
    const auto [end, error] =
        std::from_chars(header.data(), header.data() + header.size(), size, 16);
    if (error != std::errc() || (*end != '\0' && *end != ';' && *end != ' ')) return BrokenChunk();
    if (size == 0) break;
    GAPLESS_RETURN_IF_ERROR(ReadExactly(size, sink));
    GAPLESS_ASSIGN_OR_RETURN(const std::string excess, ReadLine());
    if (!excess.empty()) return BrokenChunk();
  }
  for (int i = 0; i <= kMaxTrailers; ++i) {
    GAPLESS_ASSIGN_OR_RETURN(const std::string trailer, ReadLine());
    if (trailer.empty()) return absl::OkStatus();
  }
  return BrokenChunk();
}

absl::Status HttpBody::ReadExactly(uint64_t size, const ByteSink& sink) {
  while (size > 0) {
    GAPLESS_ASSIGN_OR_RETURN(const std::string_view piece, connection_->Read(size));
    size -= piece.size();
    GAPLESS_RETURN_IF_ERROR(sink(piece));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> HttpBody::ReadLine() {
  std::string line;
  while (!line.ends_with('\n')) {
    if (line.size() == kMaxChunkLineBytes) return BrokenChunk();
    GAPLESS_ASSIGN_OR_RETURN(const std::string_view byte, connection_->Read(1));
    line += byte;
  }
  if (!line.ends_with("\r\n")) return BrokenChunk();
  return line.substr(0, line.size() - 2);
}

}  // namespace gapless
