#include "common/http/snappy_body.h"

#include <snappy.h>

#include "common/base/status.h"
#include "common/base/units.h"
#include "common/http/http.h"

namespace gapless::http {
namespace {

absl::Status NotSnappy() {
  return absl::InvalidArgumentError("the body is not in snappy's block format");
}

}  // namespace

absl::StatusOr<size_t> UnpackedSize(std::string_view body, uint64_t max_bytes) {
  size_t size = 0;
  if (!snappy::GetUncompressedLength(body.data(), body.size(), &size)) return NotSnappy();
  if (size <= max_bytes) return size;
  return HttpError(413, absl::StrCat("the body unpacks to ", size, " bytes, past the limit of ",
                                     FormatSize(max_bytes), "; send less at a time"));
}

absl::StatusOr<std::string> Unpack(std::string_view body, uint64_t max_bytes) {
  GAPLESS_RETURN_IF_ERROR(UnpackedSize(body, max_bytes).status());
  std::string bytes;
  if (!snappy::Uncompress(body.data(), body.size(), &bytes)) return NotSnappy();
  return bytes;
}

}  // namespace gapless::http
