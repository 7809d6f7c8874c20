#include "tests/support/store/memory_disk.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "common/base/mutex.h"
#include "common/tables/damage.h"
#include "common/tables/key_bytes.h"

namespace gapless {
namespace {

absl::Status BadSector() { return absl::DataLossError("a bad sector"); }

// Orders a cursor's last read, on any thread, before the write that finds the table unshared.
Mutex& SharingMutex() {
  static Mutex mutex;
  return mutex;
}

class MemoryCursor final : public tables::Tables::Cursor {
 public:
  MemoryCursor(std::shared_ptr<const MemoryDisk::Map> map, MemoryDisk::Keys unreadable)
      : map_(std::move(map)), unreadable_(std::move(unreadable)), it_(map_->end()), end_(it_) {}
  ~MemoryCursor() override {
    const MutexLock lock(SharingMutex());
    map_.reset();
  }

  void SeekFirst(std::string_view begin, std::string_view end) override {
    end_ = map_->lower_bound(end);
    it_ = begin < end ? map_->lower_bound(begin) : end_;
  }
  void SeekLast(std::string_view begin, std::string_view end) override {
    SeekFirst(begin, end);
    if (it_ != end_) it_ = std::prev(end_);
  }
  void Next() override { ++it_; }
  bool Valid() const override { return it_ != end_ && !has_failed(); }
  std::string_view key() const override { return it_->first; }
  std::string_view value() const override { return it_->second; }
  absl::Status status() const override { return has_failed() ? BadSector() : absl::OkStatus(); }

 private:
  bool has_failed() const { return it_ != end_ && unreadable_.contains(it_->first); }

  std::shared_ptr<const MemoryDisk::Map> map_;
  const MemoryDisk::Keys unreadable_;
  MemoryDisk::Map::const_iterator it_;
  MemoryDisk::Map::const_iterator end_;
};

class MemoryTables final : public tables::Tables {
 public:
  explicit MemoryTables(MemoryDisk& disk) : disk_(disk) {}

  std::unique_ptr<Cursor> NewCursor(tables::Table table) override {
    const bool may_fail = table == tables::Table::kBlocks && disk_.reads_fail;
    return std::make_unique<MemoryCursor>(disk_.Share(table),
                                          may_fail ? disk_.unreadable : MemoryDisk::Keys());
  }

  absl::Status Write(std::span<const tables::Mutation> mutations) override {
    using enum MemoryDisk::Outcome;
    const MemoryDisk::Outcome outcome = disk_.next_write ? disk_.next_write() : kSynced;
    if (outcome != kFailedAndLost) {
      for (const tables::Mutation& mutation : mutations) Apply(mutation);
    }
    if (outcome != kSynced) return absl::UnavailableError("the sync failed");
    return absl::OkStatus();
  }

  absl::Status Reclaim(tables::Table /*table*/, std::string_view /*begin*/,
                       std::string_view /*end*/) override {
    return absl::OkStatus();
  }

  tables::Diagnosis Diagnose(const absl::Status& cause) override {
    if (cause != BadSector()) return tables::Diagnosis::kNeedsSalvage;
    has_diagnosed_ = !disk_.unreadable.empty();
    return has_diagnosed_ ? tables::Diagnosis::kBadBlocks : tables::Diagnosis::kPassed;
  }
  std::vector<tables::KeyRange> SkipBadBlocks() override {
    if (std::exchange(has_diagnosed_, false)) disk_.SkipUnreadable();
    return disk_.holes;
  }
  void NoteHolesRecorded() override { disk_.holes.clear(); }

  absl::Status Backup(const std::filesystem::path& /*directory*/) override {
    return absl::UnimplementedError("copy the MemoryDisk instead");
  }

 private:
  void Apply(const tables::Mutation& mutation) {
    MemoryDisk::Map& map = disk_.table(mutation.table);
    switch (mutation.kind) {
      case tables::Mutation::Kind::kPut:
        map[mutation.key] = mutation.value;
        if (mutation.table == tables::Table::kBlocks) disk_.unreadable.erase(mutation.key);
        break;
      case tables::Mutation::Kind::kDelete:
        map.erase(mutation.key);
        break;
      case tables::Mutation::Kind::kDeleteRange:
        map.erase(map.lower_bound(mutation.key), map.lower_bound(mutation.value));
        break;
    }
  }

  MemoryDisk& disk_;
  bool has_diagnosed_ = false;
};

}  // namespace

absl::StatusOr<tables::Disk::Opened> MemoryDisk::Open() {
  return Opened{.tables = std::make_unique<MemoryTables>(*this)};
}

MemoryDisk::Map& MemoryDisk::table(tables::Table table) {
  std::shared_ptr<Map>& map = tables_.at(static_cast<size_t>(table));
  const MutexLock lock(SharingMutex());
  if (map.use_count() > 1) map = std::make_shared<Map>(*map);
  return *map;
}

tables::KeyRange MemoryDisk::Erase(tables::Table table, Map::iterator begin, Map::iterator end) {
  Map& map = this->table(table);
  tables::KeyRange hole = tables::KeyRange::All(table);
  if (begin != map.begin()) hole.begin = std::prev(begin)->first + '\0';
  if (end != map.end()) hole.end = end->first;
  map.erase(begin, end);
  return hole;
}

void MemoryDisk::SkipUnreadable() {
  Map& blocks = table(tables::Table::kBlocks);
  for (const std::string& key : std::exchange(unreadable, {})) {
    const auto it = blocks.find(key);
    if (it != blocks.end()) holes.push_back(Erase(tables::Table::kBlocks, it, std::next(it)));
  }
}

tables::Diagnosis MemoryDisk::Diagnose(const absl::Status& /*cause*/) {
  if (unreadable.empty()) return tables::Diagnosis::kNeedsSalvage;
  SkipUnreadable();
  return tables::Diagnosis::kBadBlocks;
}

void MemoryDisk::Damage(tables::Table table, size_t first, size_t count) {
  Map& map = this->table(table);
  const auto at = [&](size_t index) {
    return std::next(map.begin(), static_cast<ptrdiff_t>(std::min(index, map.size())));
  };
  const tables::KeyRange hole = Erase(table, at(first), at(first + count));
  // Records of one key add up when their bytes are joined.
  this->table(tables::Table::kState)[tables::kDamageKeys.Key(0)] +=
      tables::EncodeDamage({.holes = {hole}});
}

uint64_t MemoryDisk::UsedBytes() {
  uint64_t bytes = 0;
  for (const auto& map : tables_) {
    for (const auto& [key, value] : *map) bytes += key.size() + value.size();
  }
  return bytes;
}

}  // namespace gapless
