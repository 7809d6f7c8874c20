#include "common/rocks/salvage.h"

#include <rocksdb/db.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/base/files.h"
#include "common/base/status.h"
#include "common/rocks/archives.h"
#include "common/rocks/commit_chain.h"
#include "common/rocks/database.h"
#include "common/rocks/table_file.h"
#include "common/tables/damage.h"
#include "common/tables/key_bytes.h"

namespace gapless::rocks {
namespace {

namespace fs = std::filesystem;

// The newest files of the old tables may be those that are missing.
constexpr uint64_t kFileNumberGap = 1000;
// Above the number of any table file, so that RocksDB takes the log for unflushed.
constexpr uint64_t kFirstLogNumber = uint64_t{1} << 40;

fs::path Beside(fs::path path, const char* suffix) { return path += suffix; }

Time LastWrite(const fs::path& tables) {
  Time last;
  for (const fs::path& file : ListFiles(tables, "")) last = std::max(last, ModifiedAt(file));
  return last;
}

// Writes without the write-ahead log, since the tables count only once they are renamed.
class FreshTables {
 public:
  FreshTables(Database& database, size_t batch_bytes)
      : database_(database), batch_bytes_(batch_bytes) {}

  absl::Status Put(tables::Table table, std::string_view key, std::string_view value) {
    if (table == tables::Table::kState && key.starts_with(tables::kCommitKeys.letter)) {
      last_commit_ = std::max(last_commit_, tables::kCommitKeys.NumberOf(key));
      return absl::OkStatus();
    }
    GAPLESS_RETURN_IF_ERROR(ToStatus(batch_.Put(database_.family(table), key, value)));
    return batch_.GetDataSize() < batch_bytes_ ? absl::OkStatus() : Write();
  }

  absl::Status Finish() {
    GAPLESS_RETURN_IF_ERROR(Write());
    return database_.Flush();
  }

  // Of the old tables. The new ones start a chain of their own.
  uint64_t last_commit() const { return last_commit_; }

 private:
  absl::Status Write() {
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    absl::Status status = database_.Write(options, batch_);
    batch_.Clear();
    return status;
  }

  Database& database_;
  const size_t batch_bytes_;
  rocksdb::WriteBatch batch_;
  uint64_t last_commit_ = 0;
};

class Salvager {
 public:
  Salvager(fs::path path, const RocksOptions& options, bool has_originals)
      : path_(std::move(path)),
        options_(options),
        has_originals_(has_originals),
        damage_{.last_write = LastWrite(path_)} {}

  absl::Status Run() {
    auto database = OpenLeniently(path_);
    if (!database.ok() && !absl::IsDataLoss(database.status())) return database.status();
    if (database.ok()) {
      old_ = *std::move(database);
      GAPLESS_RETURN_IF_ERROR(Inspect());
      if (IsWhole() && Database::Open(path_, options_, {}).ok()) return absl::OkStatus();
    }
    std::error_code error;
    if (const uint64_t needed = TreeBytes(path_); fs::space(path_, error).available < needed) {
      return absl::UnavailableError(absl::StrCat("it takes ", needed, " bytes of free space"));
    }
    if (!old_ || IsManifestOutdated()) {
      GAPLESS_RETURN_IF_ERROR(Reindex());
      GAPLESS_RETURN_IF_ERROR(Inspect());
      // Nothing says any more which files there were. The parts' counts will tell.
      damage_.holes.push_back(tables::KeyRange::All(tables::Table::kBlocks));
      if (chain_.lacks_end) damage_.DoubtEverything();
    }
    if (chain_.lacks_earlier) damage_.DoubtEverything();
    GAPLESS_RETURN_IF_ERROR(WriteFresh());
    old_.reset();
    if (!MayHaveMore()) GAPLESS_RETURN_IF_ERROR(MarkAsCopied(path_));
    return RenameSynced(path_, Beside(path_, ".old"));
  }

 private:
  static absl::Status Ignore(std::string_view /*key*/, std::string_view /*value*/) {
    return absl::OkStatus();
  }

  // Commits after a hole in the log may have the only copy of collected samples. A store of copies
  // does better to go back whole. Skipping can also fail: RocksDB 7.8 carries the checksum of a
  // dropped record over to the next.
  absl::StatusOr<std::unique_ptr<Database>> OpenLeniently(const fs::path& path) const {
    const auto open = [&](bool stops) {
      return Database::Open(path, options_, {.is_lenient = true, .stops_at_log_damage = stops});
    };
    auto database = open(!has_originals_);
    return absl::IsDataLoss(database.status()) ? open(has_originals_) : std::move(database);
  }

  absl::Status Inspect() {
    damaged_.clear();
    damaged_files_.clear();
    chain_ = {};
    for (const tables::Table table : {tables::Table::kState, tables::Table::kBlocks}) {
      for (const auto& [file, keys] : old_->FilesOf(table)) {
        GAPLESS_ASSIGN_OR_RETURN(const auto holes, ReadTableFile(file, keys, options_, Ignore));
        if (holes.empty()) continue;
        damaged_.insert(table);
        damaged_files_.push_back(file);
      }
    }
    if (damaged_.contains(tables::Table::kState)) {
      chain_.lacks_earlier = old_->has_skipped_commits();
      return absl::OkStatus();
    }
    GAPLESS_ASSIGN_OR_RETURN(chain_, ReadCommitChain(*old_, path_));
    return absl::OkStatus();
  }

  bool IsWhole() const { return damaged_.empty() && !chain_.lacks_earlier && !chain_.lacks_end; }

  // Whether the old table files can be of use: with a file that comes back, or for blocks whose
  // parts the repair cannot name.
  bool MayHaveMore() const {
    const auto has_bytes = [](const fs::path& log) { return FileBytes(log) > 0; };
    return !damaged_files_.empty() || damage_.Touches(tables::Table::kState) ||
           (damage_.lost_last_commits && std::ranges::none_of(ListFiles(path_, ".log"), has_bytes));
  }

  // A manifest that has lost its end does not know the newest files.
  bool IsManifestOutdated() const {
    if (std::ranges::all_of(damaged_files_, Exists) && !chain_.lacks_earlier && !chain_.lacks_end) {
      return false;
    }
    std::set<fs::path> known;
    for (const tables::Table table : {tables::Table::kState, tables::Table::kBlocks}) {
      for (const auto& [file, keys] : old_->FilesOf(table)) known.insert(file.filename());
    }
    return std::ranges::any_of(ListFiles(path_, ".sst"), [&](const fs::path& file) {
      // One that a crash cut short holds nothing that other files lack.
      return !known.contains(file.filename()) && CheckTableFile(file, options_).ok();
    });
  }

  // Works on links to the files, and so changes none of the old tables.
  absl::Status Reindex() {
    old_.reset();
    const fs::path work = Beside(path_, ".work");
    const std::vector<fs::path> files = ListFiles(path_, ".sst");
    for (const fs::path& file : files)
      GAPLESS_RETURN_IF_ERROR(HardLink(file, work / file.filename()));
    if (!files.empty()) GAPLESS_RETURN_IF_ERROR(Database::Reindex(work, options_));
    if (!ListFiles(work / "lost", ".sst").empty()) damage_.DoubtEverything();
    // The log can be replayed only once both column families exist.
    GAPLESS_RETURN_IF_ERROR(
        Database::Open(work, options_, {.is_writable = true, .is_lenient = true}).status());
    uint64_t number = kFirstLogNumber;
    for (const fs::path& log : ListFiles(path_, ".log")) {
      GAPLESS_RETURN_IF_ERROR(HardLink(log, work / absl::StrCat(number++, ".log")));
    }
    GAPLESS_ASSIGN_OR_RETURN(old_, OpenLeniently(work));
    return absl::OkStatus();
  }

  absl::Status WriteFresh() {
    const fs::path path = Beside(path_, ".new");
    GAPLESS_RETURN_IF_ERROR(CreateAboveOldFiles(path));
    GAPLESS_ASSIGN_OR_RETURN(const auto database,
                             Database::Open(path, options_, {.is_writable = true}));
    FreshTables fresh(*database, options_.write_buffer_bytes / 4);
    for (const tables::Table table : {tables::Table::kState, tables::Table::kBlocks}) {
      GAPLESS_RETURN_IF_ERROR(Copy(table, fresh));
    }
    // The key may only be in a hole, but then nothing shows that the log is whole.
    damage_.lost_last_commits = fresh.last_commit() < CommitFile::Read(path_);
    // An earlier salvage's record may still await its repair.
    const std::string key = tables::kDamageKeys.Key(ToUnixMillis(damage_.last_write));
    GAPLESS_RETURN_IF_ERROR(fresh.Put(tables::Table::kState, key, tables::EncodeDamage(damage_)));
    return fresh.Finish();
  }

  // RocksDB reads no key that a damaged file might have, even if another file has it. So a damaged
  // table is copied file by file, where newer entries replace older ones and deletions are lost.
  absl::Status Copy(tables::Table table, FreshTables& fresh) {
    const auto put = [&](std::string_view key, std::string_view value) {
      return fresh.Put(table, key, value);
    };
    rocksdb::ReadOptions options;
    options.total_order_seek = true;
    if (damaged_.contains(table)) {
      for (const auto& [file, keys] : old_->FilesOf(table)) {
        GAPLESS_ASSIGN_OR_RETURN(const auto holes, ReadTableFile(file, keys, options_, put));
        damage_.holes.insert(damage_.holes.end(), holes.begin(), holes.end());
      }
      options.read_tier = rocksdb::kMemtableTier;
    }
    const std::unique_ptr<rocksdb::Iterator> entries(
        old_->db().NewIterator(options, old_->family(table)));
    for (entries->SeekToFirst(); entries->Valid(); entries->Next()) {
      GAPLESS_RETURN_IF_ERROR(put(entries->key().ToStringView(), entries->value().ToStringView()));
    }
    return ToStatus(entries->status());
  }

  // RocksDB numbers its files from above the highest that it finds.
  absl::Status CreateAboveOldFiles(const fs::path& path) const {
    uint64_t highest = 0;
    for (const auto& files : {ListFiles(path_, ""), ListArchives(path_.parent_path())}) {
      for (const fs::path& file : files) highest = std::max(highest, NumberOf(file));
    }
    GAPLESS_RETURN_IF_ERROR(Database::Open(path, options_, {.is_writable = true}).status());
    const std::ofstream empty_log(path / absl::StrFormat("%06d.log", highest + kFileNumberGap));
    if (!empty_log) return absl::UnavailableError("cannot create a file for the salvage");
    return MarkAsSalvaged(path, highest + kFileNumberGap);
  }

  const fs::path path_;
  const RocksOptions options_;
  const bool has_originals_;
  std::unique_ptr<Database> old_;
  std::set<tables::Table> damaged_;
  CommitChain chain_;
  tables::Damage damage_;
  std::vector<fs::path> damaged_files_;
};

}  // namespace

absl::Status SalvageTables(const fs::path& path, const RocksOptions& options, bool has_originals) {
  GAPLESS_RETURN_IF_ERROR(SettleSalvage(path));
  absl::Status status = Salvager(path, options, has_originals).Run();
  GAPLESS_RETURN_IF_ERROR(SettleSalvage(path));
  return status;
}

// The old tables are renamed only when the new ones are whole.
absl::Status SettleSalvage(const fs::path& path) {
  if (!Exists(path) && Exists(Beside(path, ".old"))) {
    GAPLESS_RETURN_IF_ERROR(RenameSynced(Beside(path, ".new"), path));
  }
  if (Exists(Beside(path, ".old"))) GAPLESS_RETURN_IF_ERROR(Archive(Beside(path, ".old"), path));
  for (const char* suffix : {".new", ".work"}) RemoveTree(Beside(path, suffix));
  return absl::OkStatus();
}

}  // namespace gapless::rocks
