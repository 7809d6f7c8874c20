#include "common/http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <string>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "common/base/status.h"
#include "common/base/units.h"

namespace gapless::http {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;  // The 16 selects gzip's framing.
constexpr int kDefaultMemoryLevel = 8;
constexpr size_t kOutputBytes = 64 * kKiB;

}  // namespace

absl::Status Gzip(const ByteSource& source, const ByteSink& sink, GzipEffort effort) {
  z_stream stream{};
  const int level = effort == GzipEffort::kLeast ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION;
  GAPLESS_CHECK(deflateInit2(&stream, level, Z_DEFLATED, kGzipWindowBits, kDefaultMemoryLevel,
                             Z_DEFAULT_STRATEGY) == Z_OK);
  const absl::Cleanup end = [&] { deflateEnd(&stream); };
  std::string output(kOutputBytes, '\0');
  const auto deflate_piece = [&](std::string_view input, int flush) {
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(input.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(output.data());
      stream.avail_out = static_cast<uInt>(output.size());
      GAPLESS_CHECK(deflate(&stream, flush) != Z_STREAM_ERROR);
      const size_t size = output.size() - stream.avail_out;
      if (size > 0) GAPLESS_RETURN_IF_ERROR(sink({output.data(), size}));
    } while (stream.avail_out == 0);
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(
      source([&](std::string_view input) { return deflate_piece(input, Z_NO_FLUSH); }));
  return deflate_piece({}, Z_FINISH);
}

absl::Status Gunzip(const ByteSource& source, const ByteSink& sink) {
  z_stream stream{};
  GAPLESS_CHECK(inflateInit2(&stream, kGzipWindowBits) == Z_OK);
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string output(kOutputBytes, '\0');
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

}  // namespace gapless::http
