#include "common/replication/compression.h"

#include <zstd.h>

#include <memory>

#include "common/base/status.h"

namespace gapless::replication {
namespace {

constexpr int kLevel = 1;

absl::Status Failure(size_t code) {
  return absl::DataLossError(absl::StrCat("zstd: ", ZSTD_getErrorName(code)));
}

}  // namespace

absl::StatusOr<std::string> ZstdCompress(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) return absl::ResourceExhaustedError("zstd: out of memory");
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compressCCtx(context.get(), frame.data(), frame.size(), bytes.data(),
                                        bytes.size(), kLevel);
  if (ZSTD_isError(size) != 0) return Failure(size);
  frame.resize(size);
  return frame;
}

// The codes for an unknown size and for an error are the largest numbers.
uint64_t ZstdContentBytes(std::string_view frame) {
  return ZSTD_getFrameContentSize(frame.data(), frame.size());
}

absl::StatusOr<std::string> ZstdDecompress(std::string_view frame, size_t max_bytes) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) return absl::ResourceExhaustedError("zstd: out of memory");
  const uint64_t declared = ZstdContentBytes(frame);
  if (declared > max_bytes) {
    return absl::DataLossError(absl::StrCat("zstd: not a frame of at most ", max_bytes, " bytes"));
  }
  std::string bytes(declared, '\0');
  const size_t size =
      ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), frame.data(), frame.size());
  if (ZSTD_isError(size) != 0) return Failure(size);
  return bytes;
}

}  // namespace gapless::replication
