#include "common/query_api/watched_source.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "common/base/status.h"
#include "common/model/listed_values.h"
#include "common/query_api/child_lacks.h"
#include "common/query_api/selector_bounds.h"
#include "common/replication/upstream.h"
#include "common/store/part_cursor.h"

namespace gapless::query_api {
namespace {

// Bounds the time at the store's lock.
constexpr size_t kMaxPartsAtOnce = 512;

std::optional<std::vector<std::string>> VisibleTo(Audience audience) {
  std::vector<std::string>& names = audience.children;
  if (names.empty()) {
    if (audience.only_child.empty()) return std::nullopt;
    return std::vector{std::move(audience.only_child)};
  }
  std::erase_if(names, [&](const std::string& name) {
    return name.empty() || (!audience.only_child.empty() && name != audience.only_child);
  });
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return std::move(names);
}

auto MayHaveGapsIn(const promql::Windows& windows) {
  return [hull = windows.hull()](const store::Summary& parts) {
    return parts.has_gaps && parts.extent.Overlaps(hull);
  };
}

bool MayHaveGapsOf(const Selector& selector, const store::Part& part) {
  if (part.kind() == ValueKind::kExemplar && !store::SpeaksForOtherParts(part)) return false;
  if (!selector.MatchesChart(part.chart().labels)) return false;
  return store::SpeaksForOtherParts(part) ||
         std::ranges::any_of(part.dimensions(), [&](const store::Dimension& dimension) {
           return selector.MatchesDimension(dimension.labels);
         });
}

}  // namespace

WatchedSource::WatchedSource(const Fleet& fleet, Audience audience, Time now)
    : fleet_(fleet),
      now_(now),
      is_bound_(!audience.only_child.empty()),
      unheard_(fleet.board.unheard()),
      visible_(VisibleTo(std::move(audience))) {
  SelectionObserver* const observer = this;
  for (const std::string& child : visible_.value_or(std::vector{std::string()}))
    sources_.emplace_back(fleet_.store, child, observer);
}

absl::StatusOr<std::vector<promql::Batch>> WatchedSource::Select(const Selector& selector,
                                                                 const promql::Windows& windows,
                                                                 Admit admit) {
  selections_.push_back({selector, windows});
  std::vector<promql::Batch> batches;
  for (StoreSource& source : sources_) {
    GAPLESS_ASSIGN_OR_RETURN(std::vector<promql::Batch> more,
                             source.Select(selector, windows, admit));
    std::ranges::move(more, std::back_inserter(batches));
  }
  NoteUnheard(selections_.back());
  return batches;
}

absl::Status WatchedSource::WatchLookup(const Selector& selector, TimeRange range) {
  using enum store::PartCursor::Step;
  range = range.Intersect(kAllTime);
  if (range.empty()) return absl::OkStatus();
  const promql::Windows windows{.ends = {range.before}, .width = range.length()};
  selections_.push_back({selector, windows, /*is_lookup=*/true});
  size_t cost = 0;
  const auto visit = [&](const store::ChildStore& child, const store::Part* /*part*/) {
    if (cost > store::PartCursor::kCostPerTurn) return kStop;
    if (!selector.MatchesChild(child.name())) return kSkipChild;
    cost += child.catalog().loaded().size();
    OnChild(child, windows);
    return kSkipChild;
  };
  for (const std::string& child : visible_.value_or(std::vector{std::string()})) {
    for (store::PartCursor cursor({.child = child}); !cursor.is_at_end(); cost = 0)
      GAPLESS_RETURN_IF_ERROR(cursor.Walk(fleet_.store, visit));
  }
  NoteUnheard(selections_.back());
  return absl::OkStatus();
}

void WatchedSource::OnChild(const store::ChildStore& child, const promql::Windows& windows) {
  Selection& selection = selections_.back();
  const bool has_unread_gaps = !NoteUnselectedGaps(child, selection);
  selection.children.push_back({.child = child.name(), .has_unread_gaps = has_unread_gaps});
  if (replication::UpstreamOf(child).forgotten) return;

  const std::optional<replication::Presence> presence = fleet_.board.Of(child.name());
  const bool has_priority = presence && !presence->priority.empty();
  if (has_priority && presence->priority != selection.priority) {
    selection.priority = presence->priority;
    const std::vector<Matcher> matchers = selection.selector.matchers();
    selection.is_within_priority = std::ranges::any_of(
        selection.priority, [&](const auto& wide) { return Implies(matchers, wide); });
  }
  ForEachLackOf(child, presence, has_priority && selection.is_within_priority, now_,
                [&](Lack lack, TimeRange span) { Note(lack, child.name(), span, windows); });
}

void WatchedSource::OnPart(const store::ChildStore& child, const store::Part& part,
                           DimensionMask /*chosen*/, const promql::Windows& windows) {
  selections_.back().children.back().parts.Add(part.id());
  NoteLedger(child, part, windows);
}

void WatchedSource::NoteLedger(const store::ChildStore& child, const store::Part& part,
                               const promql::Windows& windows) {
  for (const auto& span : part.ledger().wanted())
    Note(Lack::Of(GapReason::kBacklog), child.name(), span.range, windows);
  for (const auto& [span, reason] : part.ledger().absent()) {
    // Expiry is what the operator asked for. A span that is wanted again may yet come.
    if (reason == GapReason::kExpired || !windows.Overlaps(span)) continue;
    for (const TimeRange rest : part.ledger().wanted().Holes(span))
      Note(Lack::Of(reason), child.name(), rest, windows);
  }
}

void WatchedSource::Note(Lack lack, std::string_view child, TimeRange span,
                         const promql::Windows& windows) {
  tally_.Add(lack, child, windows.FromFirstWithin(span).Intersect(windows.hull()));
}

// Of the parts that OnPart is not called for. A lookup shows it none. And after a wipe, a restore
// or a change of route, upstream may number a chart's series anew, so that a part which is not
// selected has the gaps of one that is. Returns false if it has left some to Finish.
bool WatchedSource::NoteUnselectedGaps(const store::ChildStore& child, const Selection& selection) {
  if (!selection.is_lookup && child.state().binding_epoch == 0) return true;
  const store::PartSet parts =
      child.catalog().Select(MayHaveGapsIn(selection.windows), {}, kMaxPartsAtOnce);
  for (const PartId id : parts) {
    const absl::StatusOr<store::Part*> part = child.catalog().Find(id);
    if (!part.ok()) return false;
    if (*part != nullptr && MayHaveGapsOf(selection.selector, **part))
      NoteLedger(child, **part, selection.windows);
  }
  return parts.size() < kMaxPartsAtOnce;
}

// Of the children and the samples that this store may never have heard of.
void WatchedSource::NoteUnheard(const Selection& selection) {
  const auto note = [&](Lack::Kind kind, std::string_view child) {
    Note({kind}, child, {kAllTime.after, now_}, selection.windows);
  };
  const auto is_held = [&](const std::string& child) {
    return std::ranges::binary_search(selection.children, child, {}, &Seen::child);
  };
  const auto& [unreached, sites, has_sibling] = unheard_;
  const bool is_share = fleet_.shard.copies < fleet_.shard.count;
  if (!is_share && !is_bound_ && unreached.count == 0 && sites->empty() && !has_sibling) return;

  const auto named = visible_ ? visible_ : ListedValues(selection.selector.matchers(), kChildLabel);
  if (named) {
    for (const std::string& child : *named) {
      if (child.empty() || !selection.selector.MatchesChild(child)) continue;
      if (!fleet_.shard.Owns(child)) {
        note(Lack::Kind::kOtherShard, child);
        continue;
      }
      const bool is_expected =
          is_bound_ || unreached.count > 0 || std::ranges::binary_search(*sites, child);
      if (is_expected && !is_held(child)) note(Lack::Kind::kNeverHeard, child);
      if (has_sibling) note(Lack::Kind::kUnheardSibling, child);
    }
    return;
  }
  if (is_share) note(Lack::Kind::kOtherShard, "");
  if (has_sibling) note(Lack::Kind::kUnheardSibling, "");
  for (const std::string& site : *sites) {
    if (selection.selector.MatchesChild(site) && !is_held(site))
      note(Lack::Kind::kNeverHeard, site);
  }
  for (const std::string& address : unreached.first) note(Lack::Kind::kUnreached, address);
  tally_.SetUnnamed({Lack::Kind::kUnreached}, unreached.count - unreached.first.size());
}

absl::StatusOr<std::vector<Shortfall>> WatchedSource::Finish() {
  for (Selection& selection : selections_) {
    for (const Seen& seen : selection.children) {
      if (seen.has_unread_gaps) GAPLESS_RETURN_IF_ERROR(NoteUnreadGaps(selection, seen));
    }
    while (!selection.children.empty()) GAPLESS_RETURN_IF_ERROR(LookAgain(selection));
  }
  return tally_.List();
}

absl::Status WatchedSource::AddWarnings(std::vector<std::string>& warnings) {
  GAPLESS_ASSIGN_OR_RETURN(const std::vector<Shortfall> shortfalls, Finish());
  const std::vector<std::string> texts = WarningsOf(shortfalls);
  warnings.insert(warnings.begin(), texts.begin(), texts.end());
  return absl::OkStatus();
}

absl::Status WatchedSource::NoteUnreadGaps(const Selection& selection, const Seen& seen) {
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    if (part != nullptr && MayHaveGapsOf(selection.selector, *part))
      NoteLedger(child, *part, selection.windows);
    return store::PartCursor::Step::kNext;
  };
  return store::PartCursor({.child = seen.child, .filter = MayHaveGapsIn(selection.windows)})
      .Walk(fleet_.store, visit);
}

// An eviction or a repair leaves no revision by which to tell that it has happened. This takes one
// turn at the lock, and removes from `selection` what it has looked at.
absl::Status WatchedSource::LookAgain(Selection& selection) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, fleet_.store.Read());
  const promql::Windows& windows = selection.windows;
  size_t looked_at = 0;
  const store::ChildStores& children = view.children();
  auto entry = children.end();
  for (; !selection.children.empty(); selection.children.pop_back()) {
    if (++looked_at > kMaxPartsAtOnce) return absl::OkStatus();
    Seen& seen = selection.children.back();
    // Both lists are in order of name, which mostly spares a search.
    const bool is_next = entry != children.begin() && std::prev(entry)->first == seen.child;
    entry = is_next ? std::prev(entry) : children.find(seen.child);
    if (entry == children.end() || replication::UpstreamOf(entry->second).forgotten) continue;
    const store::ChildStore* child = &entry->second;
    for (const PartId id : child->catalog().SelectRoughly(MayHaveGapsIn(windows), &seen.parts)) {
      if (++looked_at > kMaxPartsAtOnce) {
        seen.parts.RemoveBefore(id);
        return absl::OkStatus();
      }
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child->catalog().Find(id));
      if (part != nullptr) NoteLedger(*child, *part, windows);
    }
    for (const auto& [span, dropped] : child->state().dropped) {
      if (dropped.reason != GapReason::kExpired)
        Note(Lack::Of(dropped.reason), seen.child, span, windows);
    }
  }
  return absl::OkStatus();
}

}  // namespace gapless::query_api
