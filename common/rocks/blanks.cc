#include "common/rocks/blanks.h"

#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "rocksdb/env.h"
#include "rocksdb/file_system.h"

namespace gapless::rocks {
namespace {

thread_local Blanks::Place last_read;

// In a table file of format 5: the contents, a byte for "not compressed", and an XXH3 checksum.
std::string BlankOf(uint64_t size) {
  constexpr size_t kChecksumSize = 4;
  std::string block(size, 0);
  const uint64_t hash = XXH3_64bits(block.data(), size - kChecksumSize - 1);
  for (size_t i = 0; i < kChecksumSize; ++i) {
    block[size - kChecksumSize + i] = static_cast<char>(hash >> (8 * i));
  }
  return block;
}

// Runs `read`. A bad sector stays bad, while a lack of memory or a network's time-out passes.
// RocksDB's status has only the text of errno.
template <typename Read>
rocksdb::IOStatus ReadOrDamage(const std::string& path, Read read) {
  errno = 0;
  const rocksdb::IOStatus status = read();
  const bool is_damage = !status.ok() && (errno == EIO || errno == EBADMSG || errno == EUCLEAN);
  return is_damage ? rocksdb::IOStatus::Corruption("cannot read " + path, status.ToString())
                   : status;
}

class BlankedFile final : public rocksdb::FSRandomAccessFileOwnerWrapper {
 public:
  BlankedFile(std::unique_ptr<rocksdb::FSRandomAccessFile> file, std::string path,
              const Blanks& blanks)
      : FSRandomAccessFileOwnerWrapper(std::move(file)),
        path_(std::move(path)),
        name_(std::filesystem::path(path_).filename()),
        blanks_(blanks) {}

  // A bad sector is never asked for again: that can take the drive seconds.
  rocksdb::IOStatus Read(uint64_t offset, size_t size, const rocksdb::IOOptions& options,
                         rocksdb::Slice* result, char* scratch,
                         rocksdb::IODebugContext* debug) const override {
    last_read = {offset, size};
    const Blanks::Places places = blanks_.Of(name_);
    if (places.empty()) {
      return ReadOrDamage(
          path_, [&] { return target()->Read(offset, size, options, result, scratch, debug); });
    }
    size_t done = 0;
    while (done < size) {
      const uint64_t at = offset + done;
      const auto next = std::ranges::find_if(
          places, [&](const auto& place) { return at < place.first + place.second; });
      if (next != places.end() && next->first <= at) {
        done += BlankOf(next->second).copy(scratch + done, size - done, at - next->first);
        continue;
      }
      const size_t wanted =
          next == places.end() ? size - done : std::min<uint64_t>(size - done, next->first - at);
      rocksdb::Slice piece;
      rocksdb::IOStatus status = ReadOrDamage(path_, [&] {
        return target()->Read(at, wanted, options, &piece, scratch + done, debug);
      });
      if (!status.ok()) return status;
      std::memmove(scratch + done, piece.data(), piece.size());
      done += piece.size();
      if (piece.size() < wanted) break;
    }
    *result = {scratch, done};
    return rocksdb::IOStatus::OK();
  }

 private:
  const std::string path_;
  const std::string name_;
  const Blanks& blanks_;
};

class DistrustedLog final : public rocksdb::FSSequentialFileOwnerWrapper {
 public:
  DistrustedLog(std::unique_ptr<rocksdb::FSSequentialFile> file, std::string path)
      : FSSequentialFileOwnerWrapper(std::move(file)), path_(std::move(path)) {}

  rocksdb::IOStatus Read(size_t size, const rocksdb::IOOptions& options, rocksdb::Slice* result,
                         char* scratch, rocksdb::IODebugContext* debug) override {
    return ReadOrDamage(path_,
                        [&] { return target()->Read(size, options, result, scratch, debug); });
  }

 private:
  const std::string path_;
};

class BlankedFiles final : public rocksdb::FileSystemWrapper {
 public:
  BlankedFiles(const std::shared_ptr<rocksdb::FileSystem>& files, const Blanks& blanks,
               bool distrusts_logs)
      : FileSystemWrapper(files), blanks_(blanks), distrusts_logs_(distrusts_logs) {}

  const char* Name() const override { return "BlankedFiles"; }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& path,
                                        const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                                        rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewRandomAccessFile(path, options, file, debug);
    if (status.ok()) *file = std::make_unique<BlankedFile>(std::move(*file), path, blanks_);
    return status;
  }

  rocksdb::IOStatus NewSequentialFile(const std::string& path, const rocksdb::FileOptions& options,
                                      std::unique_ptr<rocksdb::FSSequentialFile>* file,
                                      rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewSequentialFile(path, options, file, debug);
    if (status.ok() && distrusts_logs_)
      *file = std::make_unique<DistrustedLog>(std::move(*file), path);
    return status;
  }

 private:
  const Blanks& blanks_;
  const bool distrusts_logs_;
};

}  // namespace

std::unique_ptr<rocksdb::Env> Blanks::NewEnv(rocksdb::Env& base, bool distrusts_logs) {
  return rocksdb::NewCompositeEnv(
      std::make_shared<BlankedFiles>(base.GetFileSystem(), *this, distrusts_logs));
}

void Blanks::Add(const std::string& file, const Places& places) {
  const MutexLock lock(mutex_);
  places_[file].insert(places.begin(), places.end());
  has_any_ = true;
}

Blanks::Places Blanks::Of(const std::string& file) const {
  if (!has_any_) return {};
  const MutexLock lock(mutex_);
  const auto it = places_.find(file);
  return it == places_.end() ? Places() : it->second;
}

Blanks::Place Blanks::LastRead() { return last_read; }

}  // namespace gapless::rocks
