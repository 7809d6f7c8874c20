#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/store/store.h"

namespace gapless::store {

// Walks the children of a store by name, and the parts of each by id. A store may have millions, so
// it lets go of the lock every few milliseconds, and writers go on. It meets each part that is
// there throughout, and none twice.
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

  // An empty `only_child` stands for all.
  explicit PartCursor(std::string only_child = {}, Position from = {})
      : only_child_(std::move(only_child)), position_(std::move(from)) {}

  // Goes on to the end, or until `visit` stops it.
  absl::Status Walk(Store& store, Visit visit);
  // One turn of that, for a caller that has more to do with the view. Returns false once it has
  // stopped or is at the end.
  bool Turn(const ReadView& view, Visit visit);

  bool is_at_end() const { return is_at_end_; }
  // Where the next turn starts.
  const Position& position() const { return position_; }

 private:
  std::string only_child_;
  Position position_;
  bool is_at_end_ = false;
};

// Calls `visit` for each part of one child.
absl::Status ForEachPart(Store& store, const std::string& child,
                         absl::FunctionRef<void(const Part&)> visit);

}  // namespace gapless::store
