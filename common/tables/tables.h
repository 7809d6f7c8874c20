#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace gapless::tables {

// Blocks are written nearly in key order and never read at start-up, so they are kept apart.
enum class Table : uint8_t { kState, kBlocks };

inline constexpr size_t kMaxKeyBytes = 15;

// The keys in [begin, end).
struct KeyRange {
  static KeyRange All(Table table) { return {table, "", std::string(kMaxKeyBytes + 1, '\xff')}; }
  static KeyRange Only(Table table, std::string_view key) {
    return {table, std::string(key), std::string(key) + '\0'};
  }

  bool empty() const { return end <= begin; }
  // The smallest range that contains both, which are of one table.
  KeyRange Hull(const KeyRange& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {table, std::min(begin, other.begin), std::max(end, other.end)};
  }
  bool Overlaps(const KeyRange& other) const {
    return table == other.table && begin < other.end && other.begin < end;
  }

  Table table{};
  std::string begin;
  std::string end;
};

struct Mutation {
  enum class Kind : uint8_t { kPut, kDelete, kDeleteRange };

  Kind kind{};
  Table table{};
  std::string key;
  std::string value;  // For kDeleteRange, the first key that stays.
};

// What lies behind a read that failed with DataLoss.
enum class Diagnosis : uint8_t {
  kPassed,        // It can all be read now.
  kBadBlocks,     // Some small pieces of the block table cannot be read, and the rest can.
  kNeedsSalvage,  // Anything else.
};

// The ordered, durable map under a store: RocksDB, or memory in the simulator.
class Tables {
 public:
  class Cursor {
   public:
    virtual ~Cursor() = default;
    virtual void Seek(std::string_view key) = 0;
    virtual void Next() = 0;
    // False at the end, and after an error.
    virtual bool Valid() const = 0;
    // Both last until the cursor moves.
    virtual std::string_view key() const = 0;
    virtual std::string_view value() const = 0;
    // DataLoss for damage.
    virtual absl::Status status() const = 0;
  };

  virtual ~Tables() = default;

  // Sees the table as it is now, whatever is written later. It must not outlive this object.
  virtual std::unique_ptr<Cursor> NewCursor(Table table) = 0;

  // Roughly what `range` takes, with deleted keys that are not reclaimed yet. This version
  // reads every key.
  virtual uint64_t EstimateBytes(const KeyRange& range) {
    uint64_t bytes = 0;
    const auto cursor = NewCursor(range.table);
    for (cursor->Seek(range.begin); cursor->Valid() && cursor->key() < range.end; cursor->Next()) {
      bytes += cursor->key().size() + cursor->value().size();
    }
    return bytes;
  }

  // Applies all of the mutations or none, and syncs them. After an error, either may have happened.
  virtual absl::Status Write(std::span<const Mutation> mutations) = 0;

  // Gives the space of the write-ahead log, and of deleted keys in [begin, end), back. Slow.
  virtual absl::Status Reclaim(Table table, std::string_view begin, std::string_view end) = 0;

  // Deletes the files that lie wholly in `range`, which has no keys. It is quick and needs no room.
  virtual absl::Status Discard(const KeyRange& /*range*/) { return absl::OkStatus(); }

  // Reads the file that `cause` came from. It may run beside everything else.
  virtual Diagnosis Diagnose(const absl::Status& /*cause*/) { return Diagnosis::kNeedsSalvage; }
  // From now on, the bad blocks that Diagnose has found read as empty. Returns the holes that this
  // leaves, which it goes on doing, after a crash too, until they are noted as recorded. A key in a
  // hole may be missing, have an earlier value, or be back from its deletion.
  virtual std::vector<KeyRange> SkipBadBlocks() { return {}; }
  virtual void NoteHolesRecorded() {}

  // Makes a Reclaim that is under way, and any later one, fail soon. Safe from any thread.
  virtual void StopReclaiming() {}

  // Writes a data directory with the same contents.
  virtual absl::Status Backup(const std::filesystem::path& directory) = 0;
};

}  // namespace gapless::tables
