#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/tables/tables.h"

namespace gapless::tables {

struct Entry {
  std::string key;
  std::string value;
};

// Reads both tables.
class Reader {
 public:
  // Gets each key and value, and returns whether to go on. It must not call the reader.
  using Visit = absl::FunctionRef<bool(std::string_view key, std::string_view value)>;

  virtual ~Reader() = default;

  virtual absl::Status Scan(const KeyRange& range, Visit visit) = 0;
  virtual absl::StatusOr<std::optional<Entry>> Last(const KeyRange& range) = 0;
  virtual absl::StatusOr<std::optional<std::string>> Get(Table table, std::string_view key);

  absl::StatusOr<std::optional<Entry>> First(const KeyRange& range);

 protected:
  static absl::Status Scan(Tables::Cursor& cursor, const KeyRange& range, Visit visit);
  static absl::StatusOr<std::optional<Entry>> Last(Tables::Cursor& cursor, const KeyRange& range);
};

// Sees the tables as they were when it was made. It must not outlive them.
class FrozenReader final : public Reader {
 public:
  explicit FrozenReader(Tables& tables)
      : cursors_{tables.NewCursor(Table::kState), tables.NewCursor(Table::kBlocks)} {}

  absl::Status Scan(const KeyRange& range, Visit visit) override;
  absl::StatusOr<std::optional<Entry>> Last(const KeyRange& range) override;

 private:
  std::array<std::unique_ptr<Tables::Cursor>, 2> cursors_;
};

}  // namespace gapless::tables
