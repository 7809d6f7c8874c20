#include "common/http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "absl/cleanup/cleanup.h"
#include "common/base/status.h"
#include "common/base/units.h"

namespace gapless {

absl::Status Gunzip(const std::function<absl::Status(const ByteSink&)>& source,
                    const ByteSink& sink) {
  constexpr int kGzipWindowBits = MAX_WBITS + 16;
  z_stream stream{};
  GAPLESS_CHECK(inflateInit2(&stream, kGzipWindowBits) == Z_OK);
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string output(64 * kKiB, '\0');
  int state = Z_OK;
  const auto inflate_piece = [&](std::string_view input) {
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(input.size());
    while (stream.avail_in > 0 || (state == Z_OK && stream.avail_out == 0)) {
      if (state == Z_STREAM_END) inflateReset(&stream);
      stream.next_out = reinterpret_cast<Bytef*>(output.data());
      stream.avail_out = static_cast<uInt>(output.size());
      state = inflate(&stream, Z_NO_FLUSH);
      if (state != Z_OK && state != Z_STREAM_END && state != Z_BUF_ERROR) {
        return absl::InvalidArgumentError(absl::StrCat(
            "the body is not valid gzip: ", stream.msg != nullptr ? stream.msg : zError(state)));
      }
      const size_t size = output.size() - stream.avail_out;
      if (size > 0) GAPLESS_RETURN_IF_ERROR(sink({output.data(), size}));
    }
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(source(inflate_piece));
  if (state != Z_STREAM_END) return absl::InvalidArgumentError("the gzip stream was cut short");
  return absl::OkStatus();
}

}  // namespace gapless
