#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/store/store.h"

namespace gapless::store {

class SelectorSearch;

// The parts that a walk must meet. It may meet others too.
struct PartScope {
  std::string child;  // Every child, when empty.
  // Those whose summary it takes, if it is set.
  std::function<bool(const Summary&)> filter;
  // Those with a series that any of these chooses, if there are any. They must outlive the walk.
  std::span<const Selector> selectors;
};

// Walks the children of a store by name, and the parts of each by id. A store may have millions, so
// it lets go of the lock every few milliseconds, and writers go on. It meets each part that is in
// its scope throughout, and none twice.
class PartCursor {
 public:
  struct Position {
    std::string child;
    std::optional<PartId> part;  // Empty at the child's start.
  };

  enum class Step : uint8_t {
    kNext,
    kSkipChild,
    kStop,  // The next walk starts with the same call.
  };

  // Called with the lock held. For each child it gets a null part first, unless the walk starts in
  // the midst of that child.
  using Visit = absl::FunctionRef<Step(const ChildStore&, const Part*)>;

  // The work of one turn at the lock. A part counts 1, and 1 for each series and ledger span.
  static constexpr size_t kCostPerTurn = 8192;

  explicit PartCursor(PartScope scope = {}, Position from = {});

  // Goes on to the end, or until `visit` stops it.
  absl::Status Walk(Store& store, Visit visit);

  // For use within a visit: meets these parts of the child next, whatever their ids, and then no
  // more.
  void Detour(PartSet parts) { detour_ = std::move(parts); }
  // Whether the part of the visit under way is one of those.
  bool is_on_detour() const { return is_on_detour_; }

  bool is_at_end() const { return is_at_end_; }
  // How often it has taken the lock.
  size_t turns() const { return turns_; }
  // Where the next walk starts.
  const Position& position() const { return position_; }

 private:
  enum class Outcome : uint8_t { kChildIsDone, kTurnIsOver, kNeedsIndex, kStopped };

  // Returns false once it has stopped or is at the end.
  absl::StatusOr<bool> Turn(Store& store, Visit visit);
  absl::StatusOr<Outcome> VisitChild(const ChildStore& child, Visit visit);
  absl::Status LookUp(ReadView view, const ChildStore& child);
  bool Filter(const Summary& summary) const { return !scope_.filter || scope_.filter(summary); }

  PartScope scope_;
  std::shared_ptr<const SelectorSearch> search_;  // Null if the selectors narrow nothing down.
  Position position_;
  bool is_at_end_ = false;
  size_t turns_ = 0;
  size_t cost_ = 0;  // Of this turn.

  // Of the child at hand.
  std::optional<PartSet> candidates_;  // From the search.
  std::optional<PartSet> remaining_;
  PartSet detour_;
  bool is_on_detour_ = false;
};

// Calls `visit` for each part in the scope, which names a child.
absl::Status ForEachPart(Store& store, PartScope scope, absl::FunctionRef<void(const Part&)> visit);

// Edits those parts in as many short transactions as it takes. The child may be gone meanwhile.
absl::Status EditEachPart(Store& store, const PartScope& scope,
                          absl::FunctionRef<void(ChildStore&, Part&)> edit);

}  // namespace gapless::store
