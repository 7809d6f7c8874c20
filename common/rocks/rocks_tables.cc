#include "common/rocks/rocks_tables.h"

#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/utilities/checkpoint.h>

#include <optional>

#include "absl/strings/match.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/rocks/bad_blocks.h"
#include "common/rocks/commit_chain.h"
#include "common/rocks/data_directory.h"
#include "common/rocks/table_file.h"
#include "common/tables/key_bytes.h"

namespace gapless::rocks {
namespace {

constexpr size_t kBatchBytesPerMutation = 8;

class RocksCursor final : public tables::Tables::Cursor {
 public:
  RocksCursor(rocksdb::DB& db, rocksdb::ColumnFamilyHandle* family) {
    rocksdb::ReadOptions options;
    options.total_order_seek = true;
    // Without bounds, a seek would walk past any number of deleted keys to find a live one.
    options.iterate_lower_bound = &begin_;
    options.iterate_upper_bound = &end_;
    iterator_.reset(db.NewIterator(options, family));
  }

  void SeekFirst(std::string_view begin, std::string_view end) override {
    Bound(begin, end);
    iterator_->Seek(begin_);
  }
  void SeekLast(std::string_view begin, std::string_view end) override {
    Bound(begin, end);
    iterator_->SeekToLast();
  }
  void Next() override { iterator_->Next(); }
  bool Valid() const override { return iterator_->Valid(); }
  std::string_view key() const override { return iterator_->key().ToStringView(); }
  std::string_view value() const override { return iterator_->value().ToStringView(); }
  absl::Status status() const override { return ToStatus(iterator_->status()); }

 private:
  void Bound(std::string_view begin, std::string_view end) {
    std::string bounds(begin);
    bounds_ = std::move(bounds.append(end));
    begin_ = {bounds_.data(), begin.size()};
    end_ = {bounds_.data() + begin.size(), end.size()};
  }

  std::string bounds_;
  rocksdb::Slice begin_;
  rocksdb::Slice end_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

class RocksTables final : public tables::Tables {
 public:
  RocksTables(std::unique_ptr<Database> database, const RocksOptions& options, uint64_t last_commit,
              std::optional<CommitFile> commit_file, WriteFailureListener listener)
      : database_(std::move(database)),
        db_(database_->db()),
        options_(options),
        last_commit_(last_commit),
        commit_file_(std::move(commit_file)),
        listener_(std::move(listener)) {}

  std::unique_ptr<Cursor> NewCursor(tables::Table table) override {
    return std::make_unique<RocksCursor>(db_, database_->family(table));
  }

  absl::StatusOr<std::optional<std::string>> Get(tables::Table table,
                                                 std::string_view key) override {
    // RocksDB's own lookup crashes on a blank, which only the block table can have.
    if (table == tables::Table::kBlocks) return Tables::Get(table, key);
    std::string value;
    const rocksdb::Status status = db_.Get({}, database_->family(table), key, &value);
    if (status.IsNotFound()) return std::nullopt;
    GAPLESS_RETURN_IF_ERROR(ToStatus(status));
    return value;
  }

  uint64_t EstimateBytes(const tables::KeyRange& range) override {
    if (range.empty()) return 0;
    const rocksdb::Range keys(range.begin, range.end);
    uint64_t bytes = 0;
    const rocksdb::Status status = db_.GetApproximateSizes(
        {.include_memtables = true}, database_->family(range.table), &keys, 1, &bytes);
    return status.ok() ? bytes : 0;
  }

  absl::Status Write(std::span<const tables::Mutation> mutations) override {
    GAPLESS_RETURN_IF_ERROR(CheckWritable());
    size_t bytes = 0;
    for (const tables::Mutation& mutation : mutations) {
      bytes += mutation.key.size() + mutation.value.size() + kBatchBytesPerMutation;
    }
    rocksdb::WriteBatch batch(bytes +
                              2 * (tables::kCommitKeys.Key(0).size() + kBatchBytesPerMutation));
    GAPLESS_RETURN_IF_ERROR(ToStatus(last_commit_ == 0
                                         ? batch.Put(tables::kCommitKeys.Key(0), "")
                                         : batch.Delete(tables::kCommitKeys.Key(last_commit_))));
    GAPLESS_RETURN_IF_ERROR(ToStatus(batch.Put(tables::kCommitKeys.Key(last_commit_ + 1), "")));
    for (const tables::Mutation& mutation : mutations) {
      GAPLESS_RETURN_IF_ERROR(ToStatus(Add(mutation, batch)));
    }
    rocksdb::WriteOptions options;
    options.sync = true;
    const uint64_t last_sequence = db_.GetLatestSequenceNumber();
    absl::Status status = database_->Write(options, batch);
    if (status.ok()) {
      commit_file_->Write(++last_commit_);
    } else if (listener_) {
      listener_(status, last_sequence);
    }
    return status;
  }

  absl::Status Reclaim(tables::Table table, std::string_view begin, std::string_view end) override {
    GAPLESS_RETURN_IF_ERROR(CheckWritable());
    GAPLESS_RETURN_IF_ERROR(database_->Flush());
    if (end <= begin) return absl::OkStatus();
    return database_->Compact({table, std::string(begin), std::string(end)});
  }

  tables::Diagnosis Diagnose(const absl::Status& cause) override {
    for (const tables::Table table : {tables::Table::kState, tables::Table::kBlocks}) {
      for (const auto& [file, keys] : database_->FilesOf(table)) {
        if (absl::StrContains(cause.message(), "/" + file.filename().string())) {
          return options_.bad_blocks->Diagnose(file, keys, options_);
        }
      }
    }
    return tables::Diagnosis::kNeedsSalvage;
  }

  std::vector<tables::KeyRange> SkipBadBlocks() override { return options_.bad_blocks->Skip(); }
  void NoteHolesRecorded() override { options_.bad_blocks->NoteRecorded(); }

  void StopReclaiming() override { db_.DisableManualCompaction(); }

  absl::Status Discard(const tables::KeyRange& range) override {
    // A file that goes may hold the deletion of a key in a file that stays.
    const tables::Mutation deletion{tables::Mutation::Kind::kDeleteRange, range.table, range.begin,
                                    range.end};
    GAPLESS_RETURN_IF_ERROR(Write({&deletion, 1}));
    const rocksdb::Slice begin(range.begin);
    const rocksdb::Slice end(range.end);
    GAPLESS_RETURN_IF_ERROR(ToStatus(rocksdb::DeleteFilesInRange(
        &db_, database_->family(range.table), &begin, &end, /*include_end=*/false)));
    // A compaction may just have moved the first deletion into such a file.
    return Write({&deletion, 1});
  }

  absl::Status Backup(const std::filesystem::path& directory) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto target, DataDirectory::Open(directory));
    // Read first, so that it is not ahead of the checkpoint.
    const uint64_t confirmed = CommitFile::Read(db_.GetName());
    rocksdb::Checkpoint* created = nullptr;
    rocksdb::Status status = rocksdb::Checkpoint::Create(&db_, &created);
    const std::unique_ptr<rocksdb::Checkpoint> checkpoint(created);
    if (status.ok()) status = checkpoint->CreateCheckpoint(target->tables_path());
    if (!status.ok()) return absl::UnavailableError(status.ToString());
    CommitFile(target->tables_path()).Write(confirmed);
    return Sync(target->tables_path() / kCommitFile);
  }

 private:
  absl::Status CheckWritable() const {
    return commit_file_ ? absl::OkStatus() : absl::UnavailableError("the store can only be read");
  }

  rocksdb::Status Add(const tables::Mutation& mutation, rocksdb::WriteBatch& batch) const {
    rocksdb::ColumnFamilyHandle* family = database_->family(mutation.table);
    switch (mutation.kind) {
      case tables::Mutation::Kind::kPut:
        return batch.Put(family, mutation.key, mutation.value);
      case tables::Mutation::Kind::kDelete:
        return batch.Delete(family, mutation.key);
      case tables::Mutation::Kind::kDeleteRange:
        break;
    }
    return batch.DeleteRange(family, mutation.key, mutation.value);
  }

  const std::unique_ptr<Database> database_;
  rocksdb::DB& db_;
  const RocksOptions options_;
  uint64_t last_commit_;
  const std::optional<CommitFile> commit_file_;  // Only when the tables can be written.
  const WriteFailureListener listener_;
};

// RocksDB 7.8 frees memory twice when it makes an iterator and cannot open a file of level 0.
absl::Status CheckFreshFiles(const Database& database, const RocksOptions& options) {
  std::vector<rocksdb::LiveFileMetaData> files;
  database.db().GetLiveFilesMetaData(&files);
  for (const rocksdb::LiveFileMetaData& file : files) {
    if (file.level == 0) GAPLESS_RETURN_IF_ERROR(CheckTableFile(file.db_path + file.name, options));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<tables::Tables>> OpenRocksTables(const std::filesystem::path& path,
                                                                const RocksOptions& options,
                                                                Database::Mode mode,
                                                                WriteFailureListener listener) {
  GAPLESS_ASSIGN_OR_RETURN(auto database, Database::Open(path, options, mode));
  // Tables are opened for reading before each open for writing, whose compactions delete files.
  if (!mode.is_writable) GAPLESS_RETURN_IF_ERROR(CheckFreshFiles(*database, options));
  GAPLESS_ASSIGN_OR_RETURN(const CommitChain chain, ReadCommitChain(*database, path));
  if (chain.lacks_earlier || chain.lacks_end) {
    return absl::DataLossError("the write-ahead log or the manifest lacks confirmed writes");
  }
  std::optional<CommitFile> commit_file;
  if (mode.is_writable) commit_file.emplace(path);
  return std::make_unique<RocksTables>(std::move(database), options, chain.last,
                                       std::move(commit_file), std::move(listener));
}

}  // namespace gapless::rocks
