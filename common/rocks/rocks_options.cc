#include "common/rocks/rocks_options.h"

#include <algorithm>

namespace gapless::rocks {
namespace {

constexpr RocksOptions kParentOptions{.write_buffer_bytes = size_t{4} << 20,
                                      .file_bytes = size_t{32} << 20,
                                      .max_fresh_files = 64,
                                      .block_cache_bytes = size_t{4} << 20};

constexpr uint64_t kFilesPerCap = 128;
constexpr uint64_t kMinFileBytes = uint64_t{128} * 1024;
// One large write makes a fresh file of its own size, however small the buffer is.
constexpr uint64_t kCapBytesPerFreshFile = uint64_t{64} << 20;
constexpr uint64_t kMinFreshFiles = 2;

}  // namespace

RocksOptions RocksOptionsFor(uint64_t max_disk_bytes, bool is_parent) {
  return FittedTo(max_disk_bytes, is_parent ? kParentOptions : RocksOptions{});
}

RocksOptions FittedTo(uint64_t max_disk_bytes, RocksOptions options) {
  if (max_disk_bytes == 0) return options;
  options.file_bytes =
      std::clamp<uint64_t>(max_disk_bytes / kFilesPerCap, kMinFileBytes, options.file_bytes);
  options.write_buffer_bytes = std::min(options.write_buffer_bytes, options.file_bytes);
  options.max_fresh_files = static_cast<int>(std::clamp<uint64_t>(
      max_disk_bytes / kCapBytesPerFreshFile, kMinFreshFiles, options.max_fresh_files));
  return options;
}

}  // namespace gapless::rocks
