#include "common/tables/write_buffer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/raw.h"

namespace gapless::tables {

void WriteBuffer::Stage(Mutation mutation) {
  const MutexLock lock(mutex_);
  Layer& layer = layers_.at(Raw(mutation.table));
  layer.Apply(std::move(mutation));
}

void WriteBuffer::Put(Table table, std::string key, std::string value) {
  put_bytes_ += key.size() + value.size();
  Stage({Mutation::Kind::kPut, table, std::move(key), std::move(value)});
}

void WriteBuffer::Delete(Table table, std::string key) {
  Stage({Mutation::Kind::kDelete, table, std::move(key), {}});
}

void WriteBuffer::DeleteRange(KeyRange range) {
  Stage({Mutation::Kind::kDeleteRange, range.table, std::move(range.begin), std::move(range.end)});
}

Tables::Cursor& WriteBuffer::CursorOf(Table table) {
  std::unique_ptr<Tables::Cursor>& cursor = cursors_.at(Raw(table));
  // One that has failed may fail on good keys too.
  if (!cursor || !cursor->status().ok()) {
    cursor = layers_.at(Raw(table)).NewCursor(tables_.NewCursor(table));
  }
  return *cursor;
}

Tables::Cursor* WriteBuffer::FollowRun(const KeyRange& range) {
  if (range.empty() || range.begin.empty()) return nullptr;
  Run& run = runs_[{range.table, range.table == Table::kState ? range.begin.front() : '\0'}];
  if (!run.detector.Continues(range.begin)) return nullptr;
  if (!run.cursor) {
    run.cursor =
        layers_.at(Raw(range.table)).NewCursor(NewSteppingCursor(tables_.NewCursor(range.table)));
  }
  run.cursor->SeekFirst(range.begin, range.end);
  // The fault may lie in a neighbour, so leave it to a plain lookup.
  if (!run.cursor->status().ok()) run = {};
  return run.cursor.get();
}

absl::Status WriteBuffer::Scan(const KeyRange& range, Visit visit) {
  const MutexLock lock(mutex_);
  if (Tables::Cursor* cursor = FollowRun(range)) {
    while (cursor->Valid() && visit(cursor->key(), cursor->value())) cursor->Next();
    return NoteRead(cursor->status());
  }
  return NoteRead(Reader::Scan(CursorOf(range.table), range, visit));
}

absl::StatusOr<std::optional<Entry>> WriteBuffer::Last(const KeyRange& range) {
  const MutexLock lock(mutex_);
  auto last = Reader::Last(CursorOf(range.table), range);
  return last.ok() ? std::move(last) : NoteRead(last.status());
}

absl::StatusOr<std::optional<std::string>> WriteBuffer::Get(Table table, std::string_view key) {
  // Blocks are mostly read in order of key, which suits the open cursor.
  if (table == Table::kBlocks) return Reader::Get(table, key);
  {
    const MutexLock lock(mutex_);
    if (const std::optional<std::string>* staged = layers_.at(Raw(table)).Find(key)) return *staged;
    if (const Tables::Cursor* cursor = FollowRun(KeyRange::Only(table, key))) {
      return cursor->Valid() ? std::optional<std::string>(cursor->value()) : std::nullopt;
    }
  }
  auto value = tables_.Get(table, key);
  return value.ok() ? std::move(value) : NoteRead(value.status());
}

absl::Status WriteBuffer::NoteRead(absl::Status status) {
  if (!absl::IsDataLoss(status)) return status;
  const MutexLock lock(damage_mutex_);
  return damage_ = std::move(status);
}

absl::Status WriteBuffer::TakeDamage() {
  const MutexLock lock(damage_mutex_);
  return std::exchange(damage_, absl::OkStatus());
}

bool WriteBuffer::empty() const {
  const MutexLock lock(mutex_);
  return std::ranges::all_of(layers_, &Layer::empty);
}

void WriteBuffer::CloseCursors() {
  const MutexLock lock(mutex_);
  cursors_ = {};
  runs_.clear();
}

absl::Status WriteBuffer::Commit() {
  const MutexLock lock(mutex_);
  cursors_ = {};
  runs_.clear();
  std::vector<Mutation> mutations;
  for (const Table table : {Table::kState, Table::kBlocks}) {
    layers_.at(Raw(table)).Drain(table, mutations);
  }
  return tables_.Write(mutations);
}

}  // namespace gapless::tables
