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

absl::Status WriteBuffer::Scan(const KeyRange& range, Visit visit) {
  const MutexLock lock(mutex_);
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
}

absl::Status WriteBuffer::Commit() {
  const MutexLock lock(mutex_);
  cursors_ = {};
  std::vector<Mutation> mutations;
  for (const Table table : {Table::kState, Table::kBlocks}) {
    layers_.at(Raw(table)).Drain(table, mutations);
  }
  return tables_.Write(mutations);
}

}  // namespace gapless::tables
