#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gapless::tables {

// Blocks are large, and are written nearly in key order, so they are kept apart.
enum class Table : uint8_t { kState, kBlocks };

// The keys in [begin, end).
struct KeyRange {
  // No key starts with this many bytes of 0xff.
  static constexpr size_t kEndBytes = 16;

  static KeyRange All(Table table) { return {table, "", std::string(kEndBytes, '\xff')}; }
  static KeyRange Only(Table table, std::string_view key) {
    return {table, std::string(key), std::string(key) + '\0'};
  }

  bool empty() const { return end <= begin; }
  bool Contains(std::string_view key) const { return begin <= key && key < end; }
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

  friend bool operator==(const KeyRange&, const KeyRange&) = default;
};

// The store finds keys of the state table that start with this letter or a later one mostly by Get,
// and often in vain. So the tables keep a filter of them.
inline constexpr char kFirstFilteredLetter = 'x';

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
    // Each goes to one end of [begin, end), and Next stays within it.
    virtual void SeekFirst(std::string_view begin, std::string_view end) = 0;
    // Next may not follow.
    virtual void SeekLast(std::string_view begin, std::string_view end) = 0;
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

  virtual absl::StatusOr<std::optional<std::string>> Get(Table table, std::string_view key) {
    const auto cursor = NewCursor(table);
    cursor->SeekFirst(key, KeyRange::Only(table, key).end);
    if (!cursor->status().ok()) return cursor->status();
    return cursor->Valid() ? std::optional<std::string>(cursor->value()) : std::nullopt;
  }

  // Roughly what `range` takes, with deleted keys that are not reclaimed yet. This version
  // reads every key.
  virtual uint64_t EstimateBytes(const KeyRange& range) {
    uint64_t bytes = 0;
    const auto cursor = NewCursor(range.table);
    for (cursor->SeekFirst(range.begin, range.end); cursor->Valid(); cursor->Next()) {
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
