#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "common/model/labels.h"

namespace gapless::child {

// A set of series that outlasts a crash, in a file of its own. The file is a list of changes, 8
// bytes each: a series' key adds it, and the key with its lowest bit set removes it. It is written
// afresh when it has grown to twice the size of the set.
class SeriesRecord {
 public:
  // A hash of a series' name, which is the same in every run.
  enum class Key : uint64_t {};
  static Key KeyOf(std::string_view child, const Labels& chart, const Labels& dimension);

  explicit SeriesRecord(std::filesystem::path file) : file_(std::move(file)) {}

  // A missing file is an empty set. After an error the set is empty, and can be used.
  absl::Status Load();

  bool Contains(Key key) const { return keys_.contains(key); }
  // Whether it has been added more than once.
  bool IsShared(Key key) const { return repeats_.contains(key); }
  std::vector<Key> keys() const { return {keys_.begin(), keys_.end()}; }

  // A series stays until it has been removed as often as it was added. Loading adds it once.
  void Add(Key key);
  void Remove(Key key);

  // Writes the changes since the last call. An append is synced only if it adds a series. After an
  // error, the next call rewrites the whole file.
  absl::Status Save();
  bool has_failed() const { return has_failed_; }

 private:
  absl::Status AppendChanges() const;
  absl::Status Rewrite() const;

  const std::filesystem::path file_;
  // It has a key for each active series, and a tree takes less memory than a hash table.
  absl::btree_set<Key> keys_;
  absl::flat_hash_map<Key, uint32_t> repeats_;  // The additions past the first, if any.
  std::vector<uint64_t> changes_;               // Since the last Save.
  size_t saved_entries_ = 0;
  bool is_appendable_ = false;  // The file exists, and ends with a whole entry.
  bool has_failed_ = false;
};

}  // namespace gapless::child
