#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "common/base/mutex.h"
#include "common/tables/key_run.h"
#include "common/tables/layer.h"
#include "common/tables/reader.h"

namespace gapless::tables {

// Gathers the writes of one commit. Its reads see them. Safe from any thread.
class WriteBuffer final : public Reader {
 public:
  explicit WriteBuffer(Tables& tables) : tables_(tables) {}

  void Put(Table table, std::string key, std::string value);
  void Delete(Table table, std::string key);
  void DeleteRange(KeyRange range);

  absl::Status Scan(const KeyRange& range, Visit visit) override;
  absl::StatusOr<std::optional<Entry>> Last(const KeyRange& range) override;
  absl::StatusOr<std::optional<std::string>> Get(Table table, std::string_view key) override;

  // It does not see what is staged.
  uint64_t EstimateBytes(const KeyRange& range) { return tables_.EstimateBytes(range); }

  // Of the keys and values that were put since the store was opened.
  uint64_t put_bytes() const { return put_bytes_; }
  bool empty() const;

  absl::Status Commit();

  // Remembers `status` if it is damage, and returns it. The buffer's own reads come here too.
  absl::Status NoteRead(absl::Status status);
  // The last damage since the last call.
  absl::Status TakeDamage();

  // An open cursor keeps deleted files on the disk.
  void CloseCursors();

 private:
  struct Run {
    RunDetector detector;
    std::unique_ptr<Tables::Cursor> cursor;
  };

  // A cursor at the start of `range`, if that continues a run.
  Tables::Cursor* FollowRun(const KeyRange& range) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Stage(Mutation mutation);
  Tables::Cursor& CursorOf(Table table) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Tables& tables_;
  std::atomic<uint64_t> put_bytes_ = 0;
  mutable Mutex mutex_;
  std::array<Layer, 2> layers_ ABSL_GUARDED_BY(mutex_);
  std::array<std::unique_ptr<Tables::Cursor>, 2> cursors_ ABSL_GUARDED_BY(mutex_);
  // By the table, and in the state table by the first letter.
  std::map<std::pair<Table, char>, Run> runs_ ABSL_GUARDED_BY(mutex_);
  Mutex damage_mutex_;
  absl::Status damage_ ABSL_GUARDED_BY(damage_mutex_);
};

}  // namespace gapless::tables
