#include "common/rocks/bad_blocks.h"

#include <optional>
#include <utility>

#include "common/base/files.h"
#include "common/rocks/archives.h"
#include "common/rocks/database.h"
#include "common/tables/damage.h"
#include "rocksdb/env.h"
#include "rocksdb/sst_file_reader.h"

namespace gapless::rocks {
namespace {

// A read that fails once may have met a loose cable, and a blank is final after a compaction.
constexpr int kReadAttempts = 3;
// A file with more is salvaged.
constexpr size_t kMaxBadBlocksPerFile = 256;

// The block that keeps the entries from `key` on from being read, if there is one.
std::optional<Blanks::Place> FindBadBlock(rocksdb::SstFileReader& reader, const std::string& key) {
  for (int attempt = 0; attempt < kReadAttempts; ++attempt) {
    // A new iterator reads a block at a time, and stops at the first bad one.
    const std::unique_ptr<rocksdb::Iterator> entries(reader.NewIterator({}));
    entries->Seek(key);
    if (!entries->status().IsCorruption()) return std::nullopt;
  }
  return Blanks::LastRead();
}

}  // namespace

BadBlocks::BadBlocks(std::filesystem::path holes_file, rocksdb::Env& base, bool is_read_only)
    : holes_file_(std::move(holes_file)), base_(base), is_read_only_(is_read_only) {
  tables::Damage damage;
  if (!tables::DecodeDamage(ReadSmallFile(holes_file_), damage).ok()) {
    damage.holes = {tables::KeyRange::All(tables::Table::kBlocks)};
  }
  holes_ = std::move(damage.holes);
}

tables::Diagnosis BadBlocks::Diagnose(const std::filesystem::path& file,
                                      const tables::KeyRange& keys, RocksOptions options) {
  const std::string name = file.filename();
  // The store's own reads must go on failing until it can record the holes.
  Blanks trial;
  trial.Add(name, blanks_.Of(name));
  const std::unique_ptr<rocksdb::Env> env = trial.NewEnv(base_, /*distrusts_logs=*/false);
  options.env = env.get();
  rocksdb::SstFileReader reader(NativeOptions(options, keys.table));
  if (!reader.Open(file).ok()) return tables::Diagnosis::kNeedsSalvage;

  Blanks::Places bad;
  std::vector<tables::KeyRange> holes;
  bool is_in_hole = false;
  std::string unread = keys.begin;
  for (size_t failures = 0;; ++failures) {
    const std::unique_ptr<rocksdb::Iterator> entries(reader.NewIterator({}));
    for (entries->Seek(unread); entries->Valid(); entries->Next()) {
      if (std::exchange(is_in_hole, false)) holes.back().end = entries->key().ToString();
      unread = entries->key().ToString() + '\0';
    }
    if (entries->status().ok()) break;
    if (failures == kMaxBadBlocksPerFile) return tables::Diagnosis::kNeedsSalvage;
    const std::optional<Blanks::Place> place = FindBadBlock(reader, unread);
    if (!place) continue;
    // The index follows the data. And the catalog cannot do without any of its records.
    if (place->offset + place->size > reader.GetTableProperties()->data_size ||
        keys.table != tables::Table::kBlocks) {
      return tables::Diagnosis::kNeedsSalvage;
    }
    bad[place->offset] = place->size;
    trial.Add(name, bad);
    if (!std::exchange(is_in_hole, true)) holes.push_back({keys.table, unread, keys.end});
  }
  if (bad.empty()) return tables::Diagnosis::kPassed;

  if (!is_read_only_) KeepDamagedFile(file);
  const MutexLock lock(mutex_);
  found_[name] = std::move(bad);
  holes_.insert(holes_.end(), holes.begin(), holes.end());
  return tables::Diagnosis::kBadBlocks;
}

std::vector<tables::KeyRange> BadBlocks::Skip() {
  const MutexLock lock(mutex_);
  // A compaction may make the blanks final at once. If the volume has no room for this small file,
  // it has none for that either.
  if (!holes_.empty() && !is_read_only_) {
    ReplaceSmallFile(holes_file_, tables::EncodeDamage({.holes = holes_})).IgnoreError();
  }
  for (const auto& [name, places] : std::exchange(found_, {})) blanks_.Add(name, places);
  return holes_;
}

void BadBlocks::NoteRecorded() {
  const MutexLock lock(mutex_);
  if (!found_.empty() || holes_.empty()) return;
  holes_.clear();
  RemoveTree(holes_file_);
}

}  // namespace gapless::rocks
