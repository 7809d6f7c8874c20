#pragma once

#include "absl/functional/function_ref.h"
#include "common/store/catalog/part.h"

namespace gapless::store {

struct SavedPartState;

// What is known of some parts together. Each field is the extreme of theirs, so a search can pass
// over all of them at once.
struct Summary {
  static Summary Of(const Part& part);
  // It lacks the last change to the definition.
  static Summary Of(const SavedPartState& saved);

  void Add(const Summary& other);
  bool is_pending() const { return pending_after < kAllTime.before; }

  Revision last_change{};
  TimeRange extent;
  TimeRange held;
  // The earliest end of an extent.
  Time first_end = kAllTime.before;
  // The latest end of the extent of a part in which some series had not ended by then.
  Time active_until;
  Time pending_after = kAllTime.before;
  // The end of what --retention or --max-disk has removed, or has kept from being fetched.
  Time removed_until;
  // A ledger has more than expired spans.
  bool has_gaps = false;
  // Something is pending that upstream is itself yet to fetch.
  bool waits_for_source = false;
  // Something is pending of a part that upstream has not named.
  bool waits_unbound = false;
};

// If it takes the summary of a part, it must take any summary to which that has been added.
using SummaryFilter = absl::FunctionRef<bool(const Summary&)>;

inline bool AnyPart(const Summary& /*summary*/) { return true; }
inline bool NoPart(const Summary& /*summary*/) { return false; }

}  // namespace gapless::store
