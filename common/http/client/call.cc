#include "common/http/client/call.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/units.h"
#include "common/http/gzip.h"

namespace gapless::http {
namespace {

// Any other Content-Encoding is taken for none, as in Prometheus. Some servers give a charset
// there.
constexpr std::array kOtherCompressions{"br", "compress", "deflate", "snappy", "zstd"};

// A gzip stream ends with its plain size, which may be a lie.
uint64_t LikelyPlainBytes(std::string_view packed) {
  constexpr uint64_t kHighestLikelyRatio = 64;
  uint64_t size = 0;
  for (size_t i = 1; i <= std::min<size_t>(4, packed.size()); ++i) {
    size = size << 8 | static_cast<uint8_t>(packed[packed.size() - i]);
  }
  return std::min(size, kHighestLikelyRatio * packed.size());
}

}  // namespace

// curl's own decoder takes a gzip stream that ends early for a whole one.
absl::Status HttpReply::Decode(uint64_t max_body_bytes) {
  const std::string encoding = absl::AsciiStrToLower(std::exchange(content_encoding, {}));
  if (body.empty()) return absl::OkStatus();
  absl::Status status;
  if (encoding == "gzip") {
    const std::string packed = std::exchange(body, {});
    body.reserve(std::min(LikelyPlainBytes(packed), max_body_bytes));
    status =
        Gunzip([&](const ByteSink& sink) { return sink(packed); },
               [&](std::string_view piece) { return AppendToBody(piece, max_body_bytes, body); });
  } else if (std::ranges::count(kOtherCompressions, encoding) > 0) {
    status = absl::UnimplementedError(
        absl::StrCat("the body has Content-Encoding ", encoding, "; expected gzip"));
  }
  return ok() ? status : absl::OkStatus();
}

absl::Status AppendToBody(std::string_view piece, uint64_t max_bytes, std::string& body) {
  const uint64_t room = max_bytes - body.size();
  body += piece.substr(0, room);
  if (piece.size() <= room) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat("the body is larger than the limit of ", FormatSize(max_bytes)));
}

}  // namespace gapless::http
