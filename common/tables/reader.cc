#include "common/tables/reader.h"

#include "common/base/raw.h"
#include "common/base/status.h"

namespace gapless::tables {

absl::StatusOr<std::optional<Entry>> Reader::First(const KeyRange& range) {
  std::optional<Entry> first;
  GAPLESS_RETURN_IF_ERROR(Scan(range, [&](std::string_view key, std::string_view value) {
    first = Entry{std::string(key), std::string(value)};
    return false;
  }));
  return first;
}

absl::StatusOr<std::optional<std::string>> Reader::Get(Table table, std::string_view key) {
  GAPLESS_ASSIGN_OR_RETURN(std::optional<Entry> entry, First(KeyRange::Only(table, key)));
  return entry ? std::optional(std::move(entry->value)) : std::nullopt;
}

absl::Status Reader::Scan(Tables::Cursor& cursor, const KeyRange& range, Visit visit) {
  if (range.empty()) return absl::OkStatus();
  cursor.SeekFirst(range.begin, range.end);
  while (cursor.Valid() && visit(cursor.key(), cursor.value())) cursor.Next();
  return cursor.status();
}

absl::StatusOr<std::optional<Entry>> Reader::Last(Tables::Cursor& cursor, const KeyRange& range) {
  if (range.empty()) return std::nullopt;
  cursor.SeekLast(range.begin, range.end);
  GAPLESS_RETURN_IF_ERROR(cursor.status());
  if (!cursor.Valid()) return std::nullopt;
  return Entry{std::string(cursor.key()), std::string(cursor.value())};
}

absl::Status FrozenReader::Scan(const KeyRange& range, Visit visit) {
  return Reader::Scan(*cursors_.at(Raw(range.table)), range, visit);
}

absl::StatusOr<std::optional<Entry>> FrozenReader::Last(const KeyRange& range) {
  return Reader::Last(*cursors_.at(Raw(range.table)), range);
}

}  // namespace gapless::tables
