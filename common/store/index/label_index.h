#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/model/selector.h"
#include "common/store/catalog/part.h"
#include "common/store/catalog/part_set.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

// The label index lists, for each label of a child, the parts that have a series with it. One key
// has those of a group of consecutive ids. Ids rise with time, so new parts and expiring ones each
// touch few groups.
namespace gapless::store {

// Of the indexed parts, it has all in which a series meets `needs`, and maybe others. It gives
// nothing if the index cannot narrow them down. The reader may hold no lock, as it can take long.
absl::StatusOr<std::optional<PartSet>> LookUpLabels(tables::Reader& reader, ChildId child,
                                                    std::span<const Selector::Need> needs);

// One key of the index.
struct IndexedLabel {
  std::string_view name;
  std::string_view value;
  bool is_cut = false;  // `value` only stands for a longer one, and starts like it.
  // Gives the key's parts by their pages, while `take` returns true.
  absl::FunctionRef<void(absl::FunctionRef<bool(uint32_t page, PageMask parts)> take)> for_each;
};

// Walks the keys of a child's index by name, value and group.
class LabelCursor {
 public:
  // What to go on to.
  enum class Step : uint8_t { kGroup, kValue, kName };
  using Visit = absl::FunctionRef<Step(const IndexedLabel&)>;

  // Over the values of `name`, or over all labels if that is empty.
  LabelCursor(ChildId child, std::string_view name);
  // Over the one value of an exact need, or else over all that start as the need says.
  LabelCursor(ChildId child, const Selector::Need& need);

  // Goes on for about `max_keys`, and for no more than a few milliseconds. It shows only parts of
  // `among`, and skips groups without any.
  absl::Status Read(tables::Reader& reader, const PartSet& among, size_t max_keys, Visit visit);

  bool is_at_end() const { return rest_.empty(); }
  size_t keys_read() const { return keys_read_; }

 private:
  void Bound(const std::string& prefix);
  // Moves the start of `rest_` past `key`, and past what else is not wanted.
  absl::Status Pass(std::string_view key, std::string_view postings, const PartSet& among,
                    Visit visit);

  tables::KeyRange rest_;
  size_t name_start_;
  size_t keys_read_ = 0;
};

class LabelIndexWriter {
 public:
  LabelIndexWriter(tables::WriteBuffer& buffer, ChildId child) : buffer_(buffer), child_(child) {}

  // The first id of the group, and the number after its last.
  static std::pair<PartId, uint64_t> GroupAround(PartId id);

  // `is_new_group` says that no part of its group is in the index, which spares Save the reading.
  void Add(const Part& part, bool is_new_group) { Note(part, &Change::added, is_new_group); }
  void Remove(const Part& part) { Note(part, &Change::removed, /*is_new_group=*/false); }
  // Takes the part off the labels that only this series of it has.
  void RemoveSeries(Series series);
  // Stages the changes, with one write for each key.
  absl::Status Save();
  void Clear() { changes_ = {}; }

 private:
  struct Change {
    bool is_new_key = false;
    std::vector<PartId> added;
    std::vector<PartId> removed;
  };

  void Note(PartId part, Label label, std::vector<PartId> Change::* list, bool is_new_group);
  void Note(const Part& part, std::vector<PartId> Change::* list, bool is_new_group);

  tables::WriteBuffer& buffer_;
  const ChildId child_;
  absl::flat_hash_map<std::string, Change> changes_;  // By key.
  std::string key_;                                   // Spares Note an allocation.
};

}  // namespace gapless::store
