#include "common/rocks/rocks_disk.h"

#include <rocksdb/env.h>

#include <algorithm>
#include <string>

#include "common/base/files.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/rocks/archives.h"
#include "common/rocks/commit_chain.h"
#include "common/rocks/rocks_tables.h"
#include "common/rocks/salvage.h"
#include "common/rocks/table_file.h"
#include "common/rocks/table_guard.h"

namespace gapless::rocks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kProbeFile = "probe.tmp";
constexpr const char* kReserveFile = "reserve";
constexpr const char* kLimitsFile = "LIMITS";
constexpr const char* kHolesFile = "HOLES";
constexpr const char* kBackupLinks = "backup.tmp";
// For a manifest, RocksDB's options and the first writes.
constexpr uint64_t kReopenBytes = uint64_t{128} * 1024;
// A small store has little to free, and must not look much larger than it is.
constexpr uint64_t kStoreBytesPerReserved = 16;

uint64_t LogBytes(const fs::path& tables) {
  uint64_t bytes = 0;
  for (const fs::path& log : ListFiles(tables, ".log")) bytes += FileBytes(log);
  return bytes;
}

// A first start that crashed leaves some of RocksDB's files, and no data.
bool IsUnused(const fs::path& tables) {
  return CommitFile::Read(tables) == 0 && ListFiles(tables, ".sst").empty() &&
         LogBytes(tables) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RocksDisk>> RocksDisk::Lock(const fs::path& path,
                                                           RocksOptions options) {
  GAPLESS_ASSIGN_OR_RETURN(auto directory, options.is_read_only ? DataDirectory::OpenReadOnly(path)
                                                                : DataDirectory::Open(path));
  if (!options.is_read_only) RemoveTree(path / kBackupLinks);
  return std::unique_ptr<RocksDisk>(new RocksDisk(std::move(directory), options));
}

RocksDisk::RocksDisk(std::unique_ptr<DataDirectory> directory, RocksOptions options)
    : directory_(std::move(directory)),
      base_env_(options.env != nullptr ? *options.env : *GuardedEnv()),
      bad_blocks_(directory_->path() / kHolesFile, base_env_, options.is_read_only),
      writing_env_(bad_blocks_.blanks().NewEnv(base_env_, /*distrusts_logs=*/false)),
      reading_env_(bad_blocks_.blanks().NewEnv(base_env_, /*distrusts_logs=*/true)),
      options_(options) {
  options_.env = reading_env_.get();
  options_.bad_blocks = &bad_blocks_;
}

RocksDisk::~RocksDisk() = default;

absl::Status RocksDisk::CheckNotReadOnly() const {
  return options_.is_read_only ? absl::FailedPreconditionError("the service runs with --read-only")
                               : absl::OkStatus();
}

absl::StatusOr<tables::Disk::Opened> RocksDisk::Open() {
  const MutexLock lock(mutex_);
  if (options_.is_read_only) {
    GAPLESS_ASSIGN_OR_RETURN(auto tables, OpenRocksTables(directory_->tables_path(), options_, {}));
    return Opened{std::move(tables), CheckNotReadOnly(), /*is_read_only=*/true};
  }
  GAPLESS_RETURN_IF_ERROR(SettleSalvage(directory_->tables_path()));
  if (SortOutReturnedFiles(directory_->tables_path())) tried_archives_.clear();
  if (write_fault_.ok()) {
    auto opened = OpenForWriting();
    if (opened.ok() || absl::IsDataLoss(opened.status())) return opened;
    write_fault_ = opened.status();
  }
  // On a full disk, what is stored can still be queried and replicated.
  if (IsUnused(directory_->tables_path())) return write_fault_;
  return OpenForReading();
}

absl::StatusOr<tables::Disk::Opened> RocksDisk::OpenForWriting() {
  const fs::path path = directory_->tables_path();
  // Opening for writing deletes the files that a damaged manifest or log does not account for.
  if (!IsUnused(path)) GAPLESS_RETURN_IF_ERROR(OpenRocksTables(path, options_, {}).status());
  GAPLESS_RETURN_IF_ERROR(directory_->MarkAsCurrent());
  const auto note_failure = [this](const absl::Status& status, uint64_t last_sequence) {
    const MutexLock lock(mutex_);
    write_fault_ = status;
    last_synced_sequence_ = last_sequence;
  };
  RocksOptions writing = options_;
  writing.env = writing_env_.get();
  GAPLESS_ASSIGN_OR_RETURN(auto tables,
                           OpenRocksTables(path, writing, {.is_writable = true}, note_failure));
  last_synced_sequence_.reset();
  // RocksDB keeps the options of the run before too, and never reads either.
  const std::vector<fs::path> options = ListFiles(path, "OPTIONS-");
  for (size_t i = 0; i + 1 < options.size(); ++i) RemoveTree(options[i]);
  return Opened{.tables = std::move(tables)};
}

absl::StatusOr<tables::Disk::Opened> RocksDisk::OpenForReading() const {
  const fs::path path = directory_->tables_path();
  if (!last_synced_sequence_) {
    // The last process may have been killed between a write and its sync.
    for (const fs::path& log : ListFiles(path, ".log")) GAPLESS_RETURN_IF_ERROR(Sync(log));
  }
  GAPLESS_ASSIGN_OR_RETURN(
      auto tables, OpenRocksTables(path, options_, {.last_sequence = last_synced_sequence_}));
  return Opened{std::move(tables), write_fault_};
}

bool RocksDisk::Fill(const fs::path& file, uint64_t bytes) const {
  const std::string zeros(kReopenBytes, 0);
  std::unique_ptr<rocksdb::WritableFile> writer;
  bool is_written = base_env_.NewWritableFile(file, &writer, {}).ok();
  for (uint64_t done = 0; is_written && done < bytes; done += zeros.size()) {
    is_written = writer->Append({zeros.data(), std::min(zeros.size(), bytes - done)}).ok();
  }
  is_written = is_written && writer->Sync().ok() && writer->Close().ok();
  if (!is_written) RemoveTree(file);
  return is_written;
}

bool RocksDisk::AcceptsWrites() {
  if (options_.is_read_only) return false;
  // A reopen moves the write-ahead log into table files.
  const fs::path probe = directory_->path() / kProbeFile;
  if (!Fill(probe, LogBytes(directory_->tables_path()) + kReopenBytes)) return false;
  RemoveTree(probe);
  const MutexLock lock(mutex_);
  write_fault_ = absl::OkStatus();
  return true;
}

uint64_t RocksDisk::UsedBytes() {
  uint64_t bytes = 0;
  for (const fs::path& entry : ListFiles(directory_->path(), "")) {
    if (entry.filename() == kBackupLinks || entry.filename() == kArchiveDirectory) continue;
    bytes += FileBytes(entry) + TreeBytes(entry);
  }
  return bytes;
}

std::optional<uint64_t> RocksDisk::FreeBytes() {
  std::error_code error;
  const fs::space_info space = fs::space(directory_->path(), error);
  return error ? std::nullopt : std::optional(space.available);
}

std::string RocksDisk::ReadLimits() { return ReadSmallFile(directory_->path() / kLimitsFile); }

absl::Status RocksDisk::SaveLimits(std::string_view bytes) {
  GAPLESS_RETURN_IF_ERROR(CheckNotReadOnly());
  return ReplaceSmallFile(directory_->path() / kLimitsFile, bytes);
}

tables::Diagnosis RocksDisk::Diagnose(const absl::Status& cause) {
  const MutexLock lock(mutex_);
  const auto tables = OpenRocksTables(directory_->tables_path(), options_, {});
  if (!tables.ok() || (*tables)->Diagnose(cause) != tables::Diagnosis::kBadBlocks) {
    return tables::Diagnosis::kNeedsSalvage;
  }
  // The next open may compact the file at once.
  bad_blocks_.Skip();
  write_fault_ = absl::OkStatus();
  return tables::Diagnosis::kBadBlocks;
}

absl::Status RocksDisk::Salvage(bool has_originals) {
  GAPLESS_RETURN_IF_ERROR(CheckNotReadOnly());
  const MutexLock lock(mutex_);
  GAPLESS_RETURN_IF_ERROR(directory_->MarkAsCurrent());
  GAPLESS_RETURN_IF_ERROR(SalvageTables(directory_->tables_path(), options_, has_originals));
  write_fault_ = absl::OkStatus();
  return absl::OkStatus();
}

tables::Disk::MendedArchive RocksDisk::FindMendedArchive() {
  const MutexLock lock(mutex_);
  if (SortOutReturnedFiles(directory_->tables_path())) tried_archives_.clear();
  RocksOptions options = options_;
  options.env = &base_env_;
  options.is_read_only = true;
  const std::vector<fs::path> archives = ListArchives(directory_->path());
  for (const fs::path& archive : archives) {
    if (!tried_archives_.insert(archive).second) continue;
    const auto is_readable = [&](const fs::path& file) {
      return CheckTableFile(file, options_).ok();
    };
    auto disk = Lock(archive, options);
    if (!disk.ok() || !(*disk)->Open().ok() ||
        !std::ranges::all_of(ListFiles(archive / "tables", ".sst"), is_readable)) {
      continue;
    }
    mended_archive_ = archive;
    return {*std::move(disk), archive == archives.back()};
  }
  return {};
}

void RocksDisk::RemoveMendedArchive() {
  const MutexLock lock(mutex_);
  RemoveTree(mended_archive_);
}

bool RocksDisk::RemoveArchives(Time until) {
  bool has_any = false;
  for (const fs::path& archive : ListFiles(directory_->path() / kArchiveDirectory, "")) {
    if (options_.is_read_only || ModifiedAt(archive) > until) continue;
    RemoveTree(archive);
    has_any = true;
  }
  return has_any;
}

// Hard links in the data directory take no time, and can be copied to another volume at leisure.
absl::Status RocksDisk::Backup(const fs::path& directory, CopyTables copy_tables) {
  const MutexLock lock(backup_mutex_);
  if (Exists(directory / "tables")) {
    return absl::FailedPreconditionError(Quoted(directory.string()) + " holds a store already");
  }
  const fs::path links = directory_->path() / kBackupLinks;
  if (!options_.is_read_only && copy_tables(links).ok()) {
    absl::Status status = DataDirectory::Open(directory).status();
    if (status.ok()) status = MoveFiles(links / "tables", directory / "tables");
    RemoveTree(links);
    GAPLESS_RETURN_IF_ERROR(status);
  } else {
    // A full volume has no room even for links.
    if (!options_.is_read_only) RemoveTree(links);
    GAPLESS_RETURN_IF_ERROR(copy_tables(directory));
  }
  for (const char* name : {kLimitsFile, kHolesFile}) {
    const std::string bytes = ReadSmallFile(directory_->path() / name);
    if (!bytes.empty()) GAPLESS_RETURN_IF_ERROR(ReplaceSmallFile(directory / name, bytes));
  }
  return absl::OkStatus();
}

void RocksDisk::KeepReserve() {
  // Enough for a reopen, and for the flush that follows an expiry.
  const uint64_t enough = 3 * options_.write_buffer_bytes + 2 * kReopenBytes;
  const uint64_t bytes = std::min(enough, UsedBytes() / kStoreBytesPerReserved);
  const fs::path file = directory_->path() / kReserveFile;
  std::error_code error;
  if (bytes < std::max(kReopenBytes, 3 * FileBytes(file) / 2) ||
      fs::space(directory_->path(), error).available < 4 * bytes) {
    return;
  }
  Fill(file, bytes);
}

void RocksDisk::ReleaseReserve() {
  if (!options_.is_read_only) RemoveTree(directory_->path() / kReserveFile);
}

}  // namespace gapless::rocks
