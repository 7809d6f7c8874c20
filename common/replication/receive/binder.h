#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "common/replication/protocol.h"
#include "common/store/child_store.h"

// A sender and a receiver number parts and dimensions each in their own way. A binding maps them.
namespace gapless {

struct Bound {
  // Null if there is room for none of a new part's series.
  Part* part = nullptr;
  bool is_new = false;            // The part had no binding before.
  bool replaces_another = false;  // It was bound to another of the sender's ids.
  bool has_grown = false;         // The binding has more dimensions than before.
  bool is_partial = false;        // There is no room for its last dimensions.
};

struct SeriesRoom {
  // How many more active series the child may have.
  size_t series = std::numeric_limits<size_t>::max();
  // The part's newest time, if that is recent. Otherwise all of its series have ended.
  std::optional<Time> active_at;
};

// Finds or creates the part and the series of `definition`, in order, as far as there is room.
absl::StatusOr<Bound> Bind(ChildStore& child, PartId remote_id, const v1::Definition& definition,
                           SeriesRoom room);

// These fail with NotFound for what this store has dropped since it was defined.
absl::StatusOr<Part*> FindBound(const ChildStore& child, PartId remote_id);
// The part of each row.
absl::StatusOr<std::vector<Part*>> FindBound(const ChildStore& child, std::span<const Sample> rows);
absl::StatusOr<SeriesRef> LocalSeries(const ChildStore& child, const Part& part,
                                      DimensionId remote_dimension);

// Then LocalSeries is the same dimension of `part`.
inline bool IsNumberedAlike(const Part& part, DimensionId remote_dimension) {
  return part.binding && remote_dimension < part.binding->remote_dimensions &&
         part.binding->series.empty();
}

}  // namespace gapless
