#include "common/query_api/lookup/candidates.h"

#include <algorithm>
#include <utility>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/store/store.h"

namespace gapless::query_api {
namespace {

// Of the catalog, for one turn at the store's lock.
constexpr size_t kPartsPerTurn = size_t{1} << 20;
// A store that has to reload waits for its snapshots.
constexpr Millis kSnapshotLife{50};

// A series outlives its samples in the index if they were removed, or never arrived.
bool MayHaveEmptySeries(const store::Summary& parts) {
  return parts.has_gaps || parts.removed_until != Time();
}
bool MayHaveEmptySeries(const store::ChildState& child) {
  return !child.decisions.deletions.empty() || !child.closed.empty();
}

// Examines the candidates of `where`.
absl::Status ExamineCandidates(const Lookup& where, const Lookup& lookup, SeriesSink& sink) {
  Candidates candidates(where, sink);
  GAPLESS_ASSIGN_OR_RETURN(std::vector<ChildParts> parts, candidates.Gather());
  GAPLESS_RETURN_IF_ERROR(candidates.Narrow(SIZE_MAX));
  GAPLESS_RETURN_IF_ERROR(candidates.Pause());
  for (Candidates::Child& child : candidates.children()) {
    parts.push_back({child.name, std::move(child.indexed)});
  }
  return Examine(lookup, parts, sink);
}

}  // namespace

store::PartSet Without(const store::PartSet& parts, const store::PartSet& others) {
  store::PartSet rest;
  for (const auto& [page, mask] : parts.pages()) rest.Add(page, mask & ~others.In(page));
  return rest;
}

absl::StatusOr<std::vector<ChildParts>> Candidates::Gather() {
  std::vector<ChildParts> unindexed;
  const std::string& only = lookup_.only_child;
  for (std::optional<std::string> next = only; next;) {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, lookup_.store.Read());
    auto entry = view.children().lower_bound(*std::exchange(next, std::nullopt));
    for (size_t parts = 0; entry != view.children().end() && !next; ++entry) {
      const auto& [name, child] = *entry;
      if (!only.empty() && name != only) break;
      if (parts >= kPartsPerTurn) {
        next = name;
      } else if (lookup_.match.selector().MatchesChild(name)) {
        parts += child.catalog().part_count();
        Add(child, unindexed);
      }
    }
  }
  return unindexed;
}

void Candidates::Add(const store::ChildStore& child, std::vector<ChildParts>& unindexed) {
  const store::Catalog& catalog = child.catalog();
  if (!catalog.unindexed().empty()) unindexed.push_back({child.name(), catalog.unindexed()});
  const auto overlaps = [&](const store::Summary& parts) {
    return parts.held.Overlaps(lookup_.range);
  };
  const bool doubts_all = MayHaveEmptySeries(child.state());
  const auto is_doubtful = [&](const store::Summary& parts) {
    return overlaps(parts) &&
           (doubts_all || MayHaveEmptySeries(parts) || !lookup_.range.Contains(parts.held));
  };
  // Both also have every part that is in memory, and so may be ahead of its page.
  Child own{child.name(), child.id(), catalog.SelectRoughly(overlaps, nullptr),
            catalog.SelectRoughly(is_doubtful, nullptr)};
  for (const PartId id : catalog.unindexed()) own.indexed.Remove(id);
  if (own.indexed.empty()) return;
  for (const Match::Condition& condition : lookup_.match.conditions()) {
    own.unapplied.push_back(&condition);
  }
  children_.push_back(std::move(own));
}

absl::Status Candidates::Narrow(size_t max_keys) {
  for (Child& child : children_) {
    for (const Match::Condition* condition : std::exchange(child.unapplied, {})) {
      const size_t keys = condition->need.accepts ? std::min(max_keys / children_.size(),
                                                             kKeysPerPart * child.indexed.size())
                                                  : SIZE_MAX;
      GAPLESS_ASSIGN_OR_RETURN(const bool is_applied, Apply(child, *condition, keys));
      if (!is_applied) child.unapplied.push_back(condition);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Candidates::Apply(Child& child, const Match::Condition& condition,
                                       size_t max_keys) {
  using enum store::LabelCursor::Step;
  const Selector::Need& need = condition.need;
  store::PartSet found;
  bool is_exact = true;
  const auto visit = [&](const store::IndexedLabel& label) {
    if (need.accepts && !label.is_cut && !need.accepts(label.value)) return kValue;
    is_exact &= !need.accepts || !label.is_cut;
    label.for_each([&](uint32_t page, store::PageMask parts) {
      found.Add(page, parts);
      return true;
    });
    return kGroup;
  };
  GAPLESS_ASSIGN_OR_RETURN(const bool is_whole, Read(child, {child.id, need}, max_keys, visit));
  if (!is_whole) return false;
  if (condition.is_required) {
    child.indexed = std::move(found);
    return is_exact;
  }
  if (found.empty()) return true;
  if (is_exact && condition.is_of_whole_parts()) {
    child.indexed = Without(child.indexed, found);
  } else {
    child.doubtful.Add(found);
  }
  return true;
}

absl::StatusOr<bool> Candidates::Read(Child& child, store::LabelCursor cursor, size_t max_keys,
                                      store::LabelCursor::Visit visit) {
  while (!cursor.is_at_end() && !sink_.is_full()) {
    if (!snapshot_ || MonotonicNow() - snapshot_taken_ > kSnapshotLife) {
      GAPLESS_RETURN_IF_ERROR(Resume());
    }
    if (child.indexed.empty()) break;
    if (cursor.keys_read() >= max_keys) return false;
    GAPLESS_CHECK(snapshot_.has_value());
    GAPLESS_RETURN_IF_ERROR(
        snapshot_->ReadLabels(cursor, child.indexed, max_keys - cursor.keys_read(), visit));
  }
  return true;
}

absl::Status Candidates::Pause() {
  snapshot_.reset();
  GAPLESS_RETURN_IF_ERROR(lookup_.job.Check());
  return lookup_.job.Reserve(sink_.bytes());
}

absl::Status Candidates::Resume() {
  GAPLESS_RETURN_IF_ERROR(Pause());
  GAPLESS_ASSIGN_OR_RETURN(store::ReadView view, lookup_.store.Read());
  for (Child& child : children_) {
    // The id of a child that has gone may now be another's.
    const store::ChildStore* found = view.Find(child.name);
    if (found == nullptr || found->id() != child.id) child.indexed = {};
  }
  snapshot_.emplace(std::move(view).Unlock());
  snapshot_taken_ = MonotonicNow();
  return absl::OkStatus();
}

absl::Status FindSeries(const Lookup& lookup, SeriesSink& sink) {
  return ExamineCandidates(lookup, lookup, sink);
}

absl::Status FindSeriesInMemory(const Lookup& lookup, SeriesSink& sink) {
  // No page overlaps an empty range, which leaves the parts that are candidates in any case.
  Lookup timeless = lookup;
  timeless.range = {};
  return ExamineCandidates(timeless, lookup, sink);
}

}  // namespace gapless::query_api
