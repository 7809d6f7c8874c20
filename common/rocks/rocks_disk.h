#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>

#include "absl/status/statusor.h"
#include "common/base/mutex.h"
#include "common/rocks/bad_blocks.h"
#include "common/rocks/data_directory.h"
#include "common/rocks/rocks_options.h"
#include "common/tables/disk.h"

namespace gapless::rocks {

// A store's tables in RocksDB, in a data directory that stays locked for this object's life.
class RocksDisk final : public tables::Disk {
 public:
  static absl::StatusOr<std::unique_ptr<RocksDisk>> Lock(const std::filesystem::path& path,
                                                         RocksOptions options);

  ~RocksDisk() override;

  absl::StatusOr<Opened> Open() override;
  bool AcceptsWrites() override;
  uint64_t UsedBytes() override;
  std::optional<uint64_t> FreeBytes() override;
  std::string ReadLimits() override;
  absl::Status SaveLimits(std::string_view bytes) override;
  void FitTo(uint64_t max_disk_bytes) override { options_ = FittedTo(max_disk_bytes, options_); }
  tables::Diagnosis Diagnose(const absl::Status& cause) override;
  absl::Status Salvage(bool has_originals) override;
  MendedArchive FindMendedArchive() override;
  void RemoveMendedArchive() override;
  bool RemoveArchives(Time until) override;
  absl::Status Backup(const std::filesystem::path& directory, CopyTables copy_tables) override;
  void KeepReserve() override;
  void ReleaseReserve() override;

 private:
  RocksDisk(std::unique_ptr<DataDirectory> directory, RocksOptions options);

  absl::Status CheckNotReadOnly() const;
  absl::StatusOr<Opened> OpenForWriting() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Opened> OpenForReading() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Writes and syncs a file of zeros, and leaves none if it cannot.
  bool Fill(const std::filesystem::path& file, uint64_t bytes) const;

  const std::unique_ptr<DataDirectory> directory_;
  rocksdb::Env& base_env_;
  BadBlocks bad_blocks_;
  // An open for writing drops what it could not read of the log, so it must not go on after an
  // error.
  const std::unique_ptr<rocksdb::Env> writing_env_;
  const std::unique_ptr<rocksdb::Env> reading_env_;
  RocksOptions options_;

  Mutex backup_mutex_;  // Backups share one directory of links.
  Mutex mutex_;
  // Set from a failed write until AcceptsWrites finds that the next could succeed.
  absl::Status write_fault_ ABSL_GUARDED_BY(mutex_);
  // The write-ahead log may have more than this, but has not synced it.
  std::optional<uint64_t> last_synced_sequence_ ABSL_GUARDED_BY(mutex_);
  std::set<std::filesystem::path> tried_archives_ ABSL_GUARDED_BY(mutex_);
  std::filesystem::path mended_archive_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::rocks
