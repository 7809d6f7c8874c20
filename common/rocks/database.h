#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/mutex.h"
#include "common/rocks/rocks_options.h"
#include "common/tables/tables.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
struct Options;
class Status;
class WalFilter;
class WriteBatch;
struct WriteOptions;
}  // namespace rocksdb

namespace gapless::rocks {

// DataLoss for a file that is missing or makes no sense, and Unavailable for what may pass.
absl::Status ToStatus(const rocksdb::Status& status);

rocksdb::Options NativeOptions(const RocksOptions& options, tables::Table table);

// An open RocksDB database with a column family for each table.
class Database {
 public:
  struct Mode {
    bool is_writable = false;
    // Opens even if files are missing or out of order, and compacts nothing.
    bool is_lenient = false;
    // A lenient open otherwise skips damage in the write-ahead log. This one needs every file.
    bool stops_at_log_damage = false;
    // Leaves out what the write-ahead log has after this sequence number.
    std::optional<uint64_t> last_sequence;
  };

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& path,
                                                        const RocksOptions& options, Mode mode);
  // Writes a new manifest for the table files in `path`, and moves the unreadable ones to lost/.
  static absl::Status Reindex(const std::filesystem::path& path, const RocksOptions& options);

  ~Database();

  rocksdb::DB& db() const { return *db_; }
  rocksdb::ColumnFamilyHandle* family(tables::Table table) const;
  // Each table file with its keys, the oldest first.
  std::vector<std::pair<std::filesystem::path, tables::KeyRange>> FilesOf(
      tables::Table table) const;
  bool has_skipped_commits() const { return has_skipped_commits_; }
  // From one thread at a time. It starts a flush in the background when the buffer is full.
  absl::Status Write(const rocksdb::WriteOptions& options, rocksdb::WriteBatch& batch);
  // Moves the write-ahead log into table files.
  absl::Status Flush();
  absl::Status Compact(const tables::KeyRange& range);

 private:
  explicit Database(size_t buffer_bytes);

  absl::Status StartFlush();

  const size_t buffer_bytes_;
  std::atomic<size_t> buffered_bytes_ = 0;
  std::atomic<bool> has_skipped_commits_ = false;
  std::unique_ptr<rocksdb::WalFilter> filter_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<std::unique_ptr<rocksdb::ColumnFamilyHandle>> families_;
  std::atomic<bool> is_flushing_ = false;
  Mutex flush_mutex_;
  absl::Status flush_failure_ ABSL_GUARDED_BY(flush_mutex_);
  std::future<absl::Status> background_flush_;  // Last: its destructor waits for the flush.
};

}  // namespace gapless::rocks
