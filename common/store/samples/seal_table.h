#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/seal.h"
#include "common/store/format/keys.h"
#include "common/tables/write_buffer.h"

namespace gapless::store {

// The seals of one child. They stay on the disk, each with the revision that stored it.
class SealTable {
 public:
  SealTable(tables::WriteBuffer& buffer, ChildId child) : buffer_(buffer), child_(child) {}

  // Of the days that overlap `range`, in order, up to `limit`. One that is damaged is left out.
  absl::StatusOr<std::vector<Seal>> Read(TimeRange range, size_t limit = SIZE_MAX,
                                         bool wants_tallies = true) const;
  // That of the day which contains `time`.
  absl::StatusOr<std::optional<Seal>> Find(Time time, StoreId origin) const;

  struct News {
    std::vector<std::string> seals;  // Encoded.
    std::optional<Revision> until;   // Set if there are more, which were stored after this.
  };
  // The first of those that were stored after `since`: about `bytes`, and at least one.
  absl::StatusOr<News> StoredAfter(Revision since, size_t bytes) const;

  void Put(const Seal& seal, Revision revision);
  // Removes those of the days that end by `time`.
  void RemoveUntil(Time time);

 private:
  std::string KeyOf(Time time, StoreId origin) const;

  tables::WriteBuffer& buffer_;
  const ChildId child_;
};

}  // namespace gapless::store
