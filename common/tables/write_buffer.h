#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "common/tables/tables.h"

namespace gapless::tables {

// Gathers the writes of one commit. Reads of the block table see them.
class WriteBuffer {
 public:
  // Both views last until the next call.
  struct Entry {
    std::string_view key;
    std::string_view value;
  };

  explicit WriteBuffer(Tables& tables) : tables_(tables) {}

  void Put(Table table, std::string key, std::string value);
  void Delete(Table table, std::string key);
  void DeleteRange(KeyRange range);

  // The first block at or after `key`.
  absl::StatusOr<std::optional<Entry>> SeekBlock(std::string_view key);

  // Neither sees what is staged.
  absl::StatusOr<std::optional<std::string>> Get(Table table, std::string_view key);
  uint64_t EstimateBytes(const KeyRange& range) { return tables_.EstimateBytes(range); }

  // Of the keys and values that were put since the store was opened.
  uint64_t put_bytes() const { return put_bytes_; }
  bool empty() const { return mutations_.empty() && blocks_.empty(); }

  absl::Status Commit();

  // An open cursor keeps deleted files on the disk.
  void CloseCursor() { cursor_.reset(); }

 private:
  // Moves the cursor past the keys that this commit deletes or replaces.
  void SkipHiddenBlocks();

  Tables& tables_;
  std::unique_ptr<Tables::Cursor> cursor_;
  std::vector<Mutation> mutations_;
  absl::btree_map<std::string, std::optional<std::string>, std::less<>> blocks_;
  std::vector<std::pair<std::string, std::string>> deleted_blocks_;
  uint64_t put_bytes_ = 0;
};

}  // namespace gapless::tables
