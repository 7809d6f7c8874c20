#include "common/rocks/table_guard.h"

#include <google/protobuf/io/coded_stream.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <string>

namespace gapless::rocks {
namespace {

// The end of a table file of format 5: the properties, a trailer, the index of such blocks, another
// trailer and the footer. That has a checksum type, the index's offset and, last, a version and a
// magic number.
constexpr size_t kTrailerBytes = 5;
constexpr size_t kFooterBytes = 53;
constexpr std::string_view kFooterEnd("\x05\0\0\0\xf7\xcf\xf4\x85\xb7\x41\xe2\x88", 12);
// In the last byte of a block.
constexpr uint8_t kHasHashIndex = 0x80;

// Empty after a failure, which RocksDB then meets itself.
std::string ReadAt(rocksdb::FSRandomAccessFile& file, uint64_t offset, size_t size) {
  std::string scratch(size, 0);
  rocksdb::Slice bytes;
  return file.Read(offset, size, {}, &bytes, scratch.data(), nullptr).ok() ? bytes.ToString() : "";
}

bool HasFatalProperties(rocksdb::FSRandomAccessFile& file, uint64_t size) {
  if (size < kFooterBytes) return false;
  const std::string footer = ReadAt(file, size - kFooterBytes, kFooterBytes);
  if (!footer.ends_with(kFooterEnd)) return false;
  google::protobuf::io::CodedInputStream fields(reinterpret_cast<const uint8_t*>(footer.data()),
                                                kFooterBytes);
  uint64_t index = 0;
  if (!fields.Skip(1) || !fields.ReadVarint64(&index) || index <= kTrailerBytes || index > size) {
    return false;
  }
  const std::string last = ReadAt(file, index - kTrailerBytes - 1, 1);
  return !last.empty() && (static_cast<uint8_t>(last[0]) & kHasHashIndex) != 0;
}

class GuardedFiles final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "GuardedFiles"; }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& path,
                                        const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                                        rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewRandomAccessFile(path, options, file, debug);
    uint64_t size = 0;
    if (status.ok()) status = target()->GetFileSize(path, {}, &size, debug);
    if (!status.ok() || !HasFatalProperties(**file, size)) return status;
    file->reset();
    return rocksdb::IOStatus::Corruption("bad table properties", path);
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> GuardTableFiles(
    const std::shared_ptr<rocksdb::FileSystem>& files) {
  return std::make_shared<GuardedFiles>(files);
}

rocksdb::Env* GuardedEnv() {
  // Never destroyed, like the default one: RocksDB's threads may outlive main.
  static rocksdb::Env* const kEnv =
      rocksdb::NewCompositeEnv(GuardTableFiles(rocksdb::FileSystem::Default())).release();
  return kEnv;
}

}  // namespace gapless::rocks
