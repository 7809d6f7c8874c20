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
namespace gapless::replication {

struct Bound {
  // Null if there is room for none of a new part's series.
  store::Part* part = nullptr;
  bool is_new = false;            // The part had no binding before.
  bool replaces_another = false;  // It was bound to another of the sender's ids.
  bool has_grown = false;         // The binding has more dimensions than before.
  bool is_partial = false;        // There is no room for its last dimensions.
  DimensionMask old_series = 0;   // Those that the part had before.
  bool spoke_for_others = false;  // As store::SpeaksForOtherParts, before.
};

struct SeriesRoom {
  // How many more active series the child may have.
  size_t series = std::numeric_limits<size_t>::max();
  // The part's newest time, if that is recent. If it is not, no series of the part is active.
  std::optional<Time> active_at;
};

// Finds or creates the part and the series of `definition`, in order, as far as there is room.
// InvalidArgument says what is wrong with the definition. Any other error is the store's.
absl::StatusOr<Bound> Bind(store::ChildStore& child, PartId remote_id,
                           const v1::Definition& definition, SeriesRoom room);

// What this store has for a sibling's definition. No binding comes of it.
struct Adopted {
  store::Part* part = nullptr;  // That of the same chart and number.
  std::vector<SeriesRef> series;
  bool is_numbered_alike = false;
};

// Errors are as for Bind. The first creates what is missing, and the second leaves it out.
absl::StatusOr<Adopted> Adopt(store::ChildStore& child, const v1::Definition& definition);
absl::StatusOr<Adopted> FindAdopted(const store::ChildStore& child,
                                    const v1::Definition& definition);

// A peer may name series whose labels this store has erased. This has them erased again, in `part`
// and in those of `others`.
void EraseIfDeleted(store::ChildStore& child, const store::Part& part,
                    std::span<const SeriesRef> others);
// Whether any of these series has lost its labels here. It needs them back to take samples.
bool HasErased(const store::ChildStore& child, const store::Part& part, DimensionMask series);

// The part of each row. Empty if this store has dropped one of them since it was defined.
absl::StatusOr<std::vector<store::Part*>> FindBound(const store::ChildStore& child,
                                                    std::span<const Sample> rows);

inline bool IsDefined(const store::Part& part, DimensionId remote_dimension) {
  return part.binding() && remote_dimension < part.binding()->remote_dimensions;
}

// Whether each dimension of a bound part has the same number here as at the sender.
inline bool IsNumberedAlike(const store::Part& part) { return part.bound_series().empty(); }

// Of what this store holds of the series that upstream has in a bound part.
absl::StatusOr<Fingerprint> FingerprintOfBound(const store::ChildStore& child,
                                               const store::Part& part, TimeRange range);

// This store's series for a defined dimension, with its part loaded. Empty if it has been dropped
// or erased.
absl::StatusOr<std::optional<SeriesRef>> LocalSeries(const store::ChildStore& child,
                                                     const store::Part& part,
                                                     DimensionId remote_dimension);

}  // namespace gapless::replication
