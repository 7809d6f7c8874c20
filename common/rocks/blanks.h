#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include "common/base/mutex.h"

namespace rocksdb {
class Env;
}

namespace gapless::rocks {

// RocksDB cannot drop one bad block of a table file: every read and compaction that meets it fails.
// But a block of zeros with the right checksum is a valid block without entries. So the files are
// read through a layer that shows such a blank in the place of each bad block. That needs no room
// on the disk and changes no byte there, and the next compaction of the file makes it final.
// Safe from any thread.
class Blanks {
 public:
  struct Place {
    uint64_t offset = 0;
    uint64_t size = 0;  // With the block's trailer.
  };
  using Places = std::map<uint64_t, uint64_t>;  // Sizes by offset.

  // An environment on the files of `base`, with this object's blanks. It must not outlive either.
  // A read of a table file that meets a bad sector counts as damage there, and with
  // `distrusts_logs` so does one of the write-ahead log or the manifest.
  std::unique_ptr<rocksdb::Env> NewEnv(rocksdb::Env& base, bool distrusts_logs);

  // `file` is a name without a directory.
  void Add(const std::string& file, const Places& places);
  Places Of(const std::string& file) const;

  // The latest read of any table file by the calling thread.
  static Place LastRead();

 private:
  mutable Mutex mutex_;
  std::atomic<bool> has_any_ = false;
  std::map<std::string, Places> places_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::rocks
