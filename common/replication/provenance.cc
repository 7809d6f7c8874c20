#include "common/replication/provenance.h"

#include <algorithm>
#include <utility>

#include "common/replication/upstream.h"

namespace gapless::replication {
namespace {

constexpr RunId kUnknownRun{};

void Widen(store::Sources& sources, RunId run, store::Source source) {
  store::Source& known = sources[run];
  known = {std::max(known.revision, source.revision), std::max(known.until, source.until)};
}

// The oldest runs lose their names, which can only keep a loss listed.
void Limit(store::Sources& sources) {
  while (sources.size() > store::kMaxSources) {
    const auto oldest =
        std::ranges::min_element(sources.upper_bound(kUnknownRun), sources.end(), {},
                                 [](const auto& entry) { return entry.second.until; });
    Widen(sources, kUnknownRun, {.until = oldest->second.until});
    sources.erase(oldest);
  }
}

bool HasFollowedUpstream(const store::ChildStore& child) {
  return !UpstreamOf(child).rewind && child.replica().progress().complete_revision > Revision{0};
}

bool IsAnsweredFor(const store::ChildStore& child, RunId run, Revision revision) {
  return run != kUnknownRun && HasFollowedUpstream(child) &&
         HasPassed(UpstreamOf(child).runs, child.replica().progress().complete_revision, run,
                   revision);
}

}  // namespace

store::Sources SourcesOf(const store::ChildStore& child) {
  store::Sources sources = child.state().sources;
  // A store of release 0.1.0 has only these gaps to show for a wipe or a restore.
  for (const auto& [range, dropped] : child.state().dropped) {
    if (IsOfFormerLife(dropped.reason)) Widen(sources, kUnknownRun, {.until = range.before});
  }
  if (const History& runs = UpstreamOf(child).runs; !runs.empty()) {
    Widen(sources, runs.back().id,
          {child.replica().progress().heard_revision, child.extent().before});
  }
  if (sources.empty()) Widen(sources, kUnknownRun, {.until = child.extent().before});
  Limit(sources);
  return sources;
}

void AddSources(store::ChildStore& child, const store::Sources& sources) {
  store::Sources all = child.state().sources;
  for (const auto& [run, source] : sources) {
    if (!IsAnsweredFor(child, run, source.revision)) Widen(all, run, source);
  }
  Limit(all);
  if (all != child.state().sources) child.EditState().sources = std::move(all);
}

void AddUnknownSource(store::ChildStore& child, Time until) {
  AddSources(child, {{kUnknownRun, {.until = until}}});
}

void SettleSources(store::ChildStore& child, const store::Floors& floors) {
  if (!HasFollowedUpstream(child)) return;
  const auto is_answered = [&](const auto& entry) {
    return IsAnsweredFor(child, entry.first, entry.second.revision);
  };
  if (std::ranges::any_of(child.state().sources, is_answered)) {
    std::erase_if(child.EditState().sources, is_answered);
  }

  // Below the floor, such a span may also stand for parts that have expired here.
  TimeRange answered{floors.highest(), kAllTime.before};
  for (const auto& [run, source] : child.state().sources) {
    answered.after = std::max(answered.after, source.until);
  }
  const auto is_lost_at_sibling = [](const store::Dropped& dropped) {
    return dropped.reason == GapReason::kLostAtSibling;
  };
  if (std::ranges::any_of(child.state().dropped, [&](const auto& span) {
        return is_lost_at_sibling(span.value) && span.range.Overlaps(answered);
      })) {
    child.EditState().dropped.EraseIf(answered, is_lost_at_sibling);
  }
}

}  // namespace gapless::replication
