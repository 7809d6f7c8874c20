#include "tests/memory/memory_disk.h"

#include <algorithm>
#include <memory>

#include "common/store/keys.h"
#include "common/store/records.h"

namespace gapless {
namespace {

// The store closes its cursors before it writes, so this one needs no snapshot.
class MemoryCursor final : public KeyValue::Cursor {
 public:
  explicit MemoryCursor(const MemoryDisk::Map& map) : map_(map), it_(map.end()) {}

  void Seek(std::string_view key) override { it_ = map_.lower_bound(key); }
  void Next() override { ++it_; }
  bool Valid() const override { return it_ != map_.end(); }
  std::string_view key() const override { return it_->first; }
  std::string_view value() const override { return it_->second; }
  absl::Status status() const override { return absl::OkStatus(); }

 private:
  const MemoryDisk::Map& map_;
  MemoryDisk::Map::const_iterator it_;
};

class MemoryTables final : public KeyValue {
 public:
  explicit MemoryTables(MemoryDisk& disk) : disk_(disk), footnote_(disk.footnote) {}

  std::unique_ptr<Cursor> NewCursor(Table table) override {
    return std::make_unique<MemoryCursor>(disk_.table(table));
  }

  absl::Status Write(std::span<const Mutation> mutations) override {
    using enum MemoryDisk::Outcome;
    const MemoryDisk::Outcome outcome = disk_.next_write ? disk_.next_write() : kSynced;
    if (outcome != kFailedAndLost) {
      for (const Mutation& mutation : mutations) Apply(mutation);
    }
    if (outcome != kSynced) return absl::UnavailableError("the sync failed");
    disk_.footnote = footnote_;
    return absl::OkStatus();
  }

  void SetFootnote(std::string_view footnote) override { footnote_ = footnote; }
  std::string footnote() const override { return footnote_; }

  absl::Status Reclaim(Table /*table*/, std::string_view /*begin*/,
                       std::string_view /*end*/) override {
    return absl::OkStatus();
  }

  absl::Status Backup(const std::filesystem::path& /*directory*/) override {
    return absl::UnimplementedError("copy the MemoryDisk instead");
  }

 private:
  void Apply(const Mutation& mutation) {
    MemoryDisk::Map& map = disk_.table(mutation.table);
    switch (mutation.kind) {
      case Mutation::Kind::kPut:
        map[mutation.key] = mutation.value;
        break;
      case Mutation::Kind::kDelete:
        map.erase(mutation.key);
        break;
      case Mutation::Kind::kDeleteRange:
        map.erase(map.lower_bound(mutation.key), map.lower_bound(mutation.value));
        break;
    }
  }

  MemoryDisk& disk_;
  std::string footnote_;
};

}  // namespace

absl::StatusOr<Disk::Opened> MemoryDisk::Open() {
  return Opened{.tables = std::make_unique<MemoryTables>(*this)};
}

void MemoryDisk::Damage(Table table, size_t first, size_t count) {
  Map& map = this->table(table);
  const auto at = [&](size_t index) {
    return std::next(map.begin(), static_cast<ptrdiff_t>(std::min(index, map.size())));
  };
  const auto begin = at(first);
  const auto end = at(first + count);
  KeyRange hole = KeyRange::All(table);
  if (begin != map.begin()) hole.begin = std::prev(begin)->first + '\0';
  if (end != map.end()) hole.end = end->first;
  map.erase(begin, end);
  // Records of one key add up when their bytes are joined.
  this->table(Table::kState)[StateKey{.kind = RecordKind::kDamage}.Encode()] +=
      EncodeDamage({.holes = {hole}});
}

uint64_t MemoryDisk::UsedBytes() {
  uint64_t bytes = 0;
  for (const Map& map : tables_) {
    for (const auto& [key, value] : map) bytes += key.size() + value.size();
  }
  return bytes;
}

}  // namespace gapless
