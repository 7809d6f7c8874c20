#include "common/tables/write_buffer.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::tables {

void WriteBuffer::Put(Table table, std::string key, std::string value) {
  put_bytes_ += key.size() + value.size();
  if (table == Table::kBlocks) {
    blocks_.insert_or_assign(std::move(key), std::move(value));
  } else {
    mutations_.push_back({Mutation::Kind::kPut, table, std::move(key), std::move(value)});
  }
}

void WriteBuffer::Delete(Table table, std::string key) {
  if (table == Table::kBlocks) {
    blocks_.insert_or_assign(std::move(key), std::nullopt);
  } else {
    mutations_.push_back({Mutation::Kind::kDelete, table, std::move(key), {}});
  }
}

void WriteBuffer::DeleteRange(KeyRange range) {
  auto& [table, begin, end] = range;
  if (table == Table::kBlocks) {
    blocks_.erase(blocks_.lower_bound(begin), blocks_.lower_bound(end));
    deleted_blocks_.emplace_back(begin, end);
  }
  mutations_.push_back({Mutation::Kind::kDeleteRange, table, std::move(begin), std::move(end)});
}

void WriteBuffer::SkipHiddenBlocks() {
  while (cursor_->Valid()) {
    const std::string_view key = cursor_->key();
    const auto deleted = std::ranges::find_if(deleted_blocks_, [&](const auto& range) {
      return range.first <= key && key < range.second;
    });
    if (deleted != deleted_blocks_.end()) {
      cursor_->Seek(deleted->second);
    } else if (blocks_.contains(key)) {
      cursor_->Next();
    } else {
      return;
    }
  }
}

absl::StatusOr<std::optional<WriteBuffer::Entry>> WriteBuffer::SeekBlock(std::string_view key) {
  if (!cursor_) cursor_ = tables_.NewCursor(Table::kBlocks);
  cursor_->Seek(key);
  SkipHiddenBlocks();
  GAPLESS_RETURN_IF_ERROR(cursor_->status());

  for (auto it = blocks_.lower_bound(key); it != blocks_.end(); ++it) {
    if (cursor_->Valid() && cursor_->key() < it->first) break;
    if (const auto& [staged_key, value] = *it; value) return Entry{staged_key, *value};
  }
  if (!cursor_->Valid()) return std::nullopt;
  return Entry{cursor_->key(), cursor_->value()};
}

absl::StatusOr<std::optional<std::string>> WriteBuffer::Get(Table table, std::string_view key) {
  const auto cursor = tables_.NewCursor(table);
  cursor->Seek(key);
  GAPLESS_RETURN_IF_ERROR(cursor->status());
  if (!cursor->Valid() || cursor->key() != key) return std::nullopt;
  return std::string(cursor->value());
}

absl::Status WriteBuffer::Commit() {
  CloseCursor();
  std::vector<Mutation> mutations = std::exchange(mutations_, {});
  for (auto& [key, value] : blocks_) {
    mutations.push_back({value ? Mutation::Kind::kPut : Mutation::Kind::kDelete, Table::kBlocks,
                         key, std::move(value).value_or("")});
  }
  blocks_.clear();
  deleted_blocks_.clear();
  return tables_.Write(mutations);
}

}  // namespace gapless::tables
