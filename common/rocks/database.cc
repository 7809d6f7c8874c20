#include "common/rocks/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/wal_filter.h>

#include <algorithm>
#include <type_traits>

#include "absl/strings/match.h"
#include "common/base/raw.h"
#include "common/base/status.h"
#include "common/rocks/table_guard.h"

namespace gapless::rocks {
namespace {

// Writes wait for a flush once they are this far ahead of it.
constexpr size_t kBuffersBehindAFlush = 3;
constexpr std::chrono::microseconds kSwitchPause{100};

// RocksDB's own log would take a share of a small disk, and its errors reach us as statuses.
class NoLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// When RocksDB skips damage in the write-ahead log, it tells only its own log.
class SkipWatcher final : public rocksdb::Logger {
 public:
  explicit SkipWatcher(std::atomic<bool>& has_skipped) : has_skipped_(has_skipped) {}

  using rocksdb::Logger::Logv;
  void Logv(const char* format, va_list /*arguments*/) override {
    if (absl::StrContains(format, "dropping %d bytes")) has_skipped_ = true;
  }

 private:
  std::atomic<bool>& has_skipped_;
};

class SequenceLimit final : public rocksdb::WalFilter {
 public:
  explicit SequenceLimit(uint64_t last) : last_(last) {}

  const char* Name() const override { return "SequenceLimit"; }

  WalProcessingOption LogRecord(const rocksdb::WriteBatch& batch, rocksdb::WriteBatch* /*changed*/,
                                bool* /*is_changed*/) const override {
    // A batch starts with its first sequence number, the lowest byte first.
    uint64_t first = 0;
    for (size_t i = sizeof(first); i-- > 0;)
      first = first << 8 | static_cast<uint8_t>(batch.Data()[i]);
    return first <= last_ ? WalProcessingOption::kContinueProcessing
                          : WalProcessingOption::kIgnoreCurrentRecord;
  }

 private:
  const uint64_t last_;
};

// Has the filter of a table file take only the keys that are worth it, each as a whole.
class FilteredKeys final : public rocksdb::SliceTransform {
 public:
  const char* Name() const override { return "gapless.FilteredKeys"; }
  rocksdb::Slice Transform(const rocksdb::Slice& key) const override { return key; }
  bool InDomain(const rocksdb::Slice& key) const override {
    return !key.empty() && key[0] >= tables::kFirstFilteredLetter;
  }
};

// A blank in the place of a bad block (blanks.h) leaves its file with fewer entries than the file's
// properties state. RocksDB 9 would fail the file's compaction for that. 7.8 has no such check.
void AllowMissingEntries(auto& database) {
  if constexpr (requires { database.compaction_verify_record_count; }) {
    database.compaction_verify_record_count = false;
  }
}

rocksdb::DBOptions DatabaseOptions(const RocksOptions& options) {
  rocksdb::DBOptions database;
  database.env = options.env != nullptr ? options.env : GuardedEnv();
  database.create_if_missing = true;
  database.create_missing_column_families = true;
  database.info_log = std::make_shared<NoLogger>();
  database.stats_dump_period_sec = 0;
  database.stats_persist_period_sec = 0;
  database.max_open_files = 256;
  database.max_file_opening_threads = 1;
  database.skip_stats_update_on_db_open = true;
  database.max_manifest_file_size = options.write_buffer_bytes / 4;
  database.writable_file_max_buffer_size = options.write_buffer_bytes / 8;
  database.allow_fallocate = false;
  // Whatever becomes of the write-ahead log, the table files are those of one commit.
  database.atomic_flush = true;
  // That flush is not atomic, so a manifest that lost its end could have one table's half of it.
  database.avoid_flush_during_recovery = true;
  // After an error the store reopens the database, since its memory is ahead of the disk anyway.
  database.max_bgerror_resume_count = 0;
  AllowMissingEntries(database);
  return database;
}

rocksdb::ColumnFamilyOptions TableOptions(tables::Table table, const RocksOptions& options) {
  rocksdb::BlockBasedTableOptions files;
  files.block_cache = rocksdb::NewLRUCache(
      table == tables::Table::kState ? options.state_cache_bytes : options.block_cache_bytes,
      /*num_shard_bits=*/0);
  files.block_size = size_t{16} * 1024;
  // Damage costs a whole such block. So one ends before the entry that would take it past its size.
  files.block_size_deviation = 99;
  files.cache_index_and_filter_blocks = true;
  files.checksum = rocksdb::kXXH3;
  files.format_version = 5;  // table_guard.cc knows its footer.

  rocksdb::ColumnFamilyOptions family;
  if (table == tables::Table::kState) {
    family.prefix_extractor = std::make_shared<FilteredKeys>();
    files.filter_policy.reset(rocksdb::NewBloomFilterPolicy(/*bits_per_key=*/10));
    files.whole_key_filtering = false;
  }
  family.table_factory.reset(rocksdb::NewBlockBasedTableFactory(files));
  // Database::Write starts the flushes. When one that RocksDB 7.8 starts for a full buffer cannot
  // create its file, it leaks a reference, and aborts the process at close.
  family.write_buffer_size = size_t{4} << 30;
  // With fewer, RocksDB would slow the writes during each flush.
  family.max_write_buffer_number = 4;
  family.arena_block_size = options.write_buffer_bytes / 16;
  family.target_file_size_base = options.file_bytes;
  family.max_bytes_for_level_base = 4 * options.file_bytes;
  family.max_compaction_bytes = 4 * options.file_bytes;
  family.level_compaction_dynamic_level_bytes = true;
  family.level0_file_num_compaction_trigger =
      std::max(std::min(options.max_fresh_files, 4), options.max_fresh_files / 8);
  family.level0_slowdown_writes_trigger = options.max_fresh_files;
  family.level0_stop_writes_trigger = options.max_fresh_files;
  // Blocks and the log are compressed already. But the catalog is not, and the blocks of one target
  // repeat its times. Only what has settled at the bottom is worth the work.
  family.compression = rocksdb::kNoCompression;
  family.bottommost_compression = rocksdb::kZSTD;
  return family;
}

// In the order of Table.
std::vector<rocksdb::ColumnFamilyDescriptor> ColumnFamilies(const RocksOptions& options,
                                                            bool is_lenient) {
  std::vector<rocksdb::ColumnFamilyDescriptor> tables{
      {rocksdb::kDefaultColumnFamilyName, TableOptions(tables::Table::kState, options)},
      {"blocks", TableOptions(tables::Table::kBlocks, options)}};
  for (rocksdb::ColumnFamilyDescriptor& table : tables) {
    table.options.force_consistency_checks = !is_lenient;
    table.options.disable_auto_compactions = is_lenient;
  }
  return tables;
}

// Debian's RocksDB opens a database into a plain pointer, and current ones only into a unique_ptr.
template <typename Db>
concept OpensUniquePtr = requires(std::unique_ptr<Db> db) { Db::Open({}, "", &db); };
template <typename Db = rocksdb::DB>
using OpenedDb = std::conditional_t<OpensUniquePtr<Db>, std::unique_ptr<Db>, Db*>;

// RocksDB refuses to flush while it holds writes back. An empty write waits that out.
template <typename Action>
absl::Status OnceWritesFlow(rocksdb::DB& db, Action action) {
  for (;;) {
    if (const rocksdb::Status status = action(); !status.IsTryAgain()) return ToStatus(status);
    rocksdb::WriteBatch empty;
    GAPLESS_RETURN_IF_ERROR(ToStatus(db.Write({}, &empty)));
  }
}

}  // namespace

absl::Status ToStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  // A flipped byte in a footer or a manifest can also read as a format that is not supported.
  const bool is_damage = status.IsCorruption() || status.IsPathNotFound() ||
                         status.IsNotSupported() || status.IsInvalidArgument();
  return is_damage ? absl::DataLossError(status.ToString())
                   : absl::UnavailableError(status.ToString());
}

rocksdb::Options NativeOptions(const RocksOptions& options, tables::Table table) {
  return {DatabaseOptions(options),
          ColumnFamilies(options, /*is_lenient=*/false)[Raw(table)].options};
}

Database::Database(size_t buffer_bytes) : buffer_bytes_(buffer_bytes) {}
Database::~Database() = default;

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& path,
                                                         const RocksOptions& options, Mode mode) {
  std::unique_ptr<Database> database(new Database(options.write_buffer_bytes));
  if (mode.last_sequence) database->filter_ = std::make_unique<SequenceLimit>(*mode.last_sequence);
  rocksdb::DBOptions native = DatabaseOptions(options);
  native.wal_filter = database->filter_.get();
  native.paranoid_checks = !mode.is_lenient || mode.stops_at_log_damage;
  if (!native.paranoid_checks) {
    native.info_log = std::make_shared<SkipWatcher>(database->has_skipped_commits_);
  }
  native.create_if_missing = mode.is_writable;
  const auto tables = ColumnFamilies(options, mode.is_lenient);
  std::vector<rocksdb::ColumnFamilyHandle*> families;
  OpenedDb<> db{};
  GAPLESS_RETURN_IF_ERROR(ToStatus(
      mode.is_writable ? rocksdb::DB::Open(native, path, tables, &families, &db)
                       : rocksdb::DB::OpenForReadOnly(native, path, tables, &families, &db)));
  // NOLINTNEXTLINE(performance-move-const-arg): it is a unique_ptr with a current RocksDB.
  database->db_ = std::unique_ptr<rocksdb::DB>(std::move(db));
  for (rocksdb::ColumnFamilyHandle* family : families) database->families_.emplace_back(family);
  if (mode.is_writable) GAPLESS_RETURN_IF_ERROR(database->Flush());
  return database;
}

absl::Status Database::Reindex(const std::filesystem::path& path, const RocksOptions& options) {
  return ToStatus(rocksdb::RepairDB(path, DatabaseOptions(options),
                                    ColumnFamilies(options, /*is_lenient=*/true)));
}

rocksdb::ColumnFamilyHandle* Database::family(tables::Table table) const {
  return families_[Raw(table)].get();
}

std::vector<std::pair<std::filesystem::path, tables::KeyRange>> Database::FilesOf(
    tables::Table table) const {
  rocksdb::ColumnFamilyMetaData metadata;
  db_->GetColumnFamilyMetaData(family(table), &metadata);
  std::vector<std::pair<std::filesystem::path, tables::KeyRange>> files;
  for (const rocksdb::LevelMetaData& level : metadata.levels) {
    for (const rocksdb::SstFileMetaData& file : level.files) {
      files.emplace_back(std::filesystem::path(file.directory) / file.relative_filename,
                         tables::KeyRange{table, file.smallestkey, file.largestkey + '\0'});
    }
  }
  std::ranges::reverse(files);
  return files;
}

absl::Status Database::Write(const rocksdb::WriteOptions& options, rocksdb::WriteBatch& batch) {
  if (buffered_bytes_ >= buffer_bytes_ * (is_flushing_ ? kBuffersBehindAFlush : 1)) {
    GAPLESS_RETURN_IF_ERROR(StartFlush());
  }
  buffered_bytes_ += batch.GetDataSize();
  return ToStatus(db_->Write(options, &batch));
}

// It returns once the flush has taken the buffer. If the next write slipped in before, the log
// would keep both until they are flushed, for which --max-disk leaves no room.
absl::Status Database::StartFlush() {
  if (background_flush_.valid()) GAPLESS_RETURN_IF_ERROR(background_flush_.get());
  background_flush_ = std::async(std::launch::async, [this] { return Flush(); });
  for (uint64_t entries = 1; entries > 0;) {
    if (background_flush_.wait_for(kSwitchPause) == std::future_status::ready) break;
    db_->GetAggregatedIntProperty(rocksdb::DB::Properties::kNumEntriesActiveMemTable, &entries);
  }
  return absl::OkStatus();
}

// In RocksDB 7.8, an atomic flush that follows a failed one may wait for it for ever, and closing
// then hangs too. So flushes go one at a time, and none follows a failure.
absl::Status Database::Flush() {
  const MutexLock lock(flush_mutex_);
  GAPLESS_RETURN_IF_ERROR(flush_failure_);
  buffered_bytes_ = 0;
  rocksdb::FlushOptions options;
  options.allow_write_stall = true;
  is_flushing_ = true;
  flush_failure_ = OnceWritesFlow(*db_, [&] {
    return db_->Flush(options, {family(tables::Table::kState), family(tables::Table::kBlocks)});
  });
  is_flushing_ = false;
  return flush_failure_;
}

absl::Status Database::Compact(const tables::KeyRange& range) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.allow_write_stall = true;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  const rocksdb::Slice begin(range.begin);
  const rocksdb::Slice end(range.end);
  return OnceWritesFlow(
      *db_, [&] { return db_->CompactRange(options, family(range.table), &begin, &end); });
}

}  // namespace gapless::rocks
