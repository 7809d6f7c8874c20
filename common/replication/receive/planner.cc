#include "common/replication/receive/planner.h"

#include <algorithm>
#include <iterator>

#include "common/base/status.h"
#include "common/replication/receive/binder.h"
#include "common/store/samples/fingerprints.h"

namespace gapless::replication {
namespace {

// Keeps the work per request small when one part has the whole backlog.
constexpr size_t kMaxRequestsPerPart = 256;
constexpr size_t kMaxTurns = 16384;
constexpr size_t kPagesPerRequest = 64;
// The turn of a page whose latest pending time is not known yet.
constexpr Time kUnseen = kAllTime.after;

// An answer runs forwards over empty time, and cannot run backwards. So requests grow with their
// distance from the newest sample, and a sparse year takes tens of them, not thousands.
std::optional<Request> LatestRange(const IntervalMap<Want>& wanted, Time newest, Millis step) {
  if (wanted.empty()) return std::nullopt;
  auto span = std::prev(wanted.end());
  TimeRange stretch = span->range;
  while (span != wanted.begin() && (--span)->range.before == stretch.after) {
    stretch.after = span->range.after;
  }
  const Millis length = std::min(std::max(step, (newest - stretch.before) / 4), stretch.length());
  return Request{.range = {stretch.before - length, stretch.before}, .limit = stretch.before};
}

}  // namespace

std::optional<Request> NextRange(const IntervalMap<Want>& wanted, std::span<const TimeRange> asked,
                                 Millis step) {
  auto next_asked = asked.begin();
  for (auto span = wanted.begin(); span != wanted.end();) {
    TimeRange stretch = span->range;
    while (++span != wanted.end() && span->range.after == stretch.before) {
      stretch.before = span->range.before;
    }
    for (; next_asked != asked.end() && next_asked->after <= stretch.after; ++next_asked) {
      stretch.after = std::max(stretch.after, next_asked->before);
      if (stretch.empty()) break;
    }
    if (next_asked != asked.end()) stretch.before = std::min(stretch.before, next_asked->after);
    if (stretch.empty()) continue;
    return Request{.range = {stretch.after, std::min(stretch.before, stretch.after + step)},
                   .limit = stretch.before};
  }
  return std::nullopt;
}

Planner::Plan& Planner::PlanOf(PartId part) {
  const auto [it, is_new] = plans_.try_emplace(part);
  if (is_new) it->second.live = streams_all_ || streaming_.Remove(part) ? Live::kOn : Live::kOff;
  return it->second;
}

SyncPhase Planner::PhaseOf(PartId part) const {
  const auto it = plans_.find(part);
  if (it == plans_.end()) {
    return streams_all_ || streaming_.Contains(part) ? SyncPhase::kStreaming
                                                     : SyncPhase::kAnnounced;
  }
  if (it->second.live == Live::kOn) return SyncPhase::kStreaming;
  return it->second.asked.empty() ? SyncPhase::kAnnounced : SyncPhase::kReplicating;
}

std::optional<Request> Planner::NextOf(const store::Part& part, const Plan& plan) const {
  if (!part.binding() || (referrals_ != nullptr && referrals_->Holds(part.id())))
    return std::nullopt;
  // A sender would merge two requests that touch, and serve the older half first.
  if (newest_first_ && !plan.asked.empty()) return std::nullopt;
  const IntervalMap<Want>& wanted = part.ledger().wanted();
  std::optional<Request> request = newest_first_ ? LatestRange(wanted, part.extent().before, step_)
                                                 : NextRange(wanted, plan.asked, step_);
  if (!streams_all_ && plan.live == Live::kOff) {
    Time seam = part.known_until().value_or(kAllTime.after);
    if (!plan.asked.empty()) seam = std::max(seam, plan.asked.back().before);
    if (!request) request = Request{.range = {seam, seam}, .limit = seam};
    request->start_streaming = request->range.before >= seam;
  }
  if (request) request->part = part.binding()->remote_id;
  return request;
}

Time Planner::TurnOf(const Request& request) const {
  return newest_first_ ? kAllTime.after + (kAllTime.before - request.range.before) + Millis(1)
                       : request.range.after;
}

void Planner::Schedule(PartId id, const store::Part* part, bool may_defer) {
  Plan& plan = PlanOf(id);
  const bool had_turn = plan.turn.has_value();
  if (const auto turn = std::exchange(plan.turn, std::nullopt)) {
    turns_.erase({*turn, id});
    priority_turns_.erase({*turn, id});
  }
  const auto request = part == nullptr ? std::nullopt : NextOf(*part, plan);
  const bool is_usual = plan.live == Live::kOn || (!streams_all_ && plan.live == Live::kOff);
  const bool needs_plan = !plan.asked.empty() || (part != nullptr && !is_usual);
  if (request &&
      (had_turn || needs_plan || !may_defer || part->is_priority() || turns_.size() < kMaxTurns)) {
    plan.turn = TurnOf(*request);
    (part->is_priority() ? priority_turns_ : turns_).emplace(TurnOf(*request), id);
    return;
  }
  if (request) Defer(store::PageOf(id), TurnOf(*request));
  if (needs_plan) return;
  if (!streams_all_ && plan.live == Live::kOn && part != nullptr) streaming_.Add(id);
  plans_.erase(id);
}

void Planner::Defer(uint32_t page, Time turn) {
  const auto [it, is_new] = deferred_pages_.try_emplace(page, turn);
  page_turns_.erase({it->second, page});
  it->second = std::min(it->second, turn);
  page_turns_.emplace(it->second, page);
}

bool Planner::IsPageDue() const {
  if (page_turns_.empty() || turns_.empty()) return !page_turns_.empty();
  const auto [turn, id] = *turns_.begin();
  return *page_turns_.begin() <= std::pair(turn, store::PageOf(id));
}

absl::Status Planner::SchedulePage() {
  const auto [turn, page] = *page_turns_.begin();
  page_turns_.erase(page_turns_.begin());
  deferred_pages_.erase(page);
  for (store::PageMask rest = child_.catalog().PartsOf(page); rest != 0; rest &= rest - 1) {
    const PartId id = store::FirstIn(page, rest);
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child_.catalog().Find(id));
    // A neighbour that has ended and lacks nothing has no turn to start streaming.
    if (part->ledger().wanted().empty() && (newest_first_ || part->known_until() < turn)) continue;
    Schedule(id, part, /*may_defer=*/newest_first_ && turn == kUnseen);
  }
  return absl::OkStatus();
}

// A part that is not loaded is not active either. If it comes back, it is announced first.
void Planner::Start() {
  const store::Catalog& catalog = child_.catalog();
  for (const PartId id : catalog.loaded()) {
    const store::Part* part = catalog.FindLoaded(id);
    if (!streams_all_ || !part->ledger().wanted().empty()) Schedule(id, part);
  }
  for (const auto& [after, page] : catalog.pending_pages()) {
    if (catalog.PartsOf(page) == catalog.loaded().In(page)) continue;
    Defer(page, newest_first_ ? kUnseen : after);
    unloaded_priority_.Add(page, catalog.priority().In(page) & ~catalog.loaded().In(page));
  }
}

void Planner::DropAnswered(Plan& plan) {
  in_flight_ -= std::erase_if(plan.asked, [](TimeRange range) { return range.empty(); });
}

void Planner::EndStreamingRequest(Plan& plan, Time end) {
  for (TimeRange& range : plan.asked) {
    if (range.before == Time::max()) range.before = end;
  }
  DropAnswered(plan);
}

void Planner::NoteAnnounced(const store::Part& part, bool streaming) {
  if (referrals_ != nullptr && !part.ledger().wanted().empty()) referrals_->Refer(part.id());
  Plan& plan = PlanOf(part.id());
  if (streaming) {
    // The announcement may have crossed the request, whose range is then still to be answered.
    EndStreamingRequest(plan, plan.seam);
    plan.live = Live::kOn;
  } else if (plan.live != Live::kRequested) {
    plan.live = Live::kOff;
  }
  Schedule(part.id(), &part);
}

void Planner::NoteAnswered(const store::Part& part, TimeRange covered, bool is_exhausted) {
  Plan& plan = PlanOf(part.id());
  if (is_exhausted) {
    // The answer may be to a withdrawn request, and then one that starts earlier is still open.
    EndStreamingRequest(plan, covered.after);
    covered.before = Time::max();
    if (plan.live != Live::kOn) plan.live = Live::kImpossible;
  }
  // An answer starts where a request does, and may cover some of those that follow.
  for (TimeRange& range : plan.asked) {
    if (covered.Contains(range.first())) range.after = covered.before;
  }
  DropAnswered(plan);
  Schedule(part.id(), &part);
}

// A check ends with a block of this store's, which is cheap to fingerprint, and little to fetch
// again if upstream differs.
absl::Status Planner::MakeCheckIfHeld(const store::Part& part, Request& request) const {
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange held, store::FirstHeldIn(child_, part, request.range));
  if (held.empty()) return absl::OkStatus();
  const TimeRange range{request.range.after, newest_first_ ? request.range.before
                                                           : std::min(held.before, request.limit)};
  GAPLESS_ASSIGN_OR_RETURN(const Fingerprint own, FingerprintOfBound(child_, part, range));
  if (own.samples > 0)
    request = {request.part, range, range.before, /*start_streaming=*/false, own};
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Request>> Planner::Next(bool only_priority) {
  was_cut_short_ = false;
  for (size_t loaded = 0; HasMoreToAsk(only_priority);) {
    was_cut_short_ = loaded > kPagesPerRequest * store::kPageParts;
    if (was_cut_short_) break;
    if (const auto id = referrals_ == nullptr ? std::nullopt : referrals_->TakeReleased()) {
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child_.catalog().Find(*id));
      Schedule(*id, part);
      ++loaded;
      continue;
    }
    if (const auto id = unloaded_priority_.First()) {
      unloaded_priority_.Remove(*id);
      GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child_.catalog().Find(*id));
      if (part != nullptr && (!streams_all_ || !part->ledger().wanted().empty()))
        Schedule(*id, part);
      ++loaded;
      continue;
    }
    if (priority_turns_.empty() && IsPageDue()) {
      GAPLESS_RETURN_IF_ERROR(SchedulePage());
      loaded += store::kPageParts;
      continue;
    }
    const auto [turn, id] = *(priority_turns_.empty() ? turns_ : priority_turns_).begin();
    Plan& plan = PlanOf(id);
    if (plan.asked.size() >= kMaxRequestsPerPart) break;
    // Eviction may have changed the part since it took its turn.
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child_.catalog().Find(id));
    auto request = part == nullptr ? std::nullopt : NextOf(*part, plan);
    const bool is_current = request && TurnOf(*request) == turn;
    if (is_current) {
      GAPLESS_RETURN_IF_ERROR(MakeCheckIfHeld(*part, *request));
      const TimeRange asked{request->range.after,
                            request->start_streaming ? Time::max() : request->range.before};
      plan.asked.insert(std::ranges::upper_bound(plan.asked, asked.after, {}, &TimeRange::after),
                        asked);
      ++in_flight_;
      if (request->start_streaming) {
        plan.live = Live::kRequested;
        plan.seam = request->range.before;
      }
    }
    Schedule(id, part);
    if (is_current) return request;
  }
  return std::nullopt;
}

}  // namespace gapless::replication
