#include "common/replication/compression.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

#include "common/base/status.h"

namespace gapless::replication {
namespace {

constexpr int kLevel = 1;
// There is a history only where bytes cost more than time.
constexpr int kLevelWithHistory = 9;
constexpr size_t kHistoryBytes = size_t{32} * 1024;

absl::Status Failure(size_t code) {
  return absl::DataLossError(absl::StrCat("zstd: ", ZSTD_getErrorName(code)));
}

}  // namespace

absl::StatusOr<std::string> ZstdCompress(std::string_view bytes, std::string_view history) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) return absl::ResourceExhaustedError("zstd: out of memory");
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress_usingDict(
      context.get(), frame.data(), frame.size(), bytes.data(), bytes.size(), history.data(),
      history.size(), history.empty() ? kLevel : kLevelWithHistory);
  if (ZSTD_isError(size) != 0) return Failure(size);
  frame.resize(size);
  return frame;
}

void AddToHistory(std::string_view bytes, std::string& history) {
  // zstd would take a history that begins with its magic number for a trained dictionary.
  if (history.empty()) history.push_back('\0');
  history += bytes.substr(bytes.size() - std::min(bytes.size(), kHistoryBytes));
  if (history.size() > kHistoryBytes) history.erase(1, history.size() - kHistoryBytes);
}

// The codes for an unknown size and for an error are the largest numbers.
uint64_t ZstdContentBytes(std::string_view frame) {
  return ZSTD_getFrameContentSize(frame.data(), frame.size());
}

absl::StatusOr<std::string> ZstdDecompress(std::string_view frame, size_t max_bytes,
                                           std::string_view history) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) return absl::ResourceExhaustedError("zstd: out of memory");
  const uint64_t declared = ZstdContentBytes(frame);
  if (declared > max_bytes) {
    return absl::DataLossError(absl::StrCat("zstd: not a frame of at most ", max_bytes, " bytes"));
  }
  std::string bytes(declared, '\0');
  const size_t size =
      ZSTD_decompress_usingDict(context.get(), bytes.data(), bytes.size(), frame.data(),
                                frame.size(), history.data(), history.size());
  if (ZSTD_isError(size) != 0) return Failure(size);
  return bytes;
}

}  // namespace gapless::replication
