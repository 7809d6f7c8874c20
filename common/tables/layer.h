#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "common/tables/tables.h"

namespace gapless::tables {

// Changes to one table that are held in memory, on top of what the table has.
class Layer {
 public:
  bool empty() const { return values_.empty() && deleted_.empty(); }

  void Apply(Mutation mutation);
  // Moves the changes to the end of `mutations`.
  void Drain(Table table, std::vector<Mutation>& mutations);

  // Null if the layer leaves `key` alone, and otherwise its value, which is empty after a deletion.
  const std::optional<std::string>* Find(std::string_view key) const;

  // Shows `base` with the changes. Seek again after each change.
  std::unique_ptr<Tables::Cursor> NewCursor(std::unique_ptr<Tables::Cursor> base) const;

 private:
  class MergedCursor;
  using Values = absl::btree_map<std::string, std::optional<std::string>, std::less<>>;

  const KeyRange* DeletedAround(std::string_view key) const;

  // These came after any range in `deleted_` that contains them.
  Values values_;
  std::vector<KeyRange> deleted_;
};

}  // namespace gapless::tables
