#include "common/replication/receive/planner.h"

#include <algorithm>

namespace gapless::replication {
namespace {

// Keeps the work per request small when one part has the whole backlog.
constexpr size_t kMaxRequestsPerPart = 256;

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
  return plans_.try_emplace(part, Plan{.live = streams_all_ ? Live::kOn : Live::kOff})
      .first->second;
}

SyncPhase Planner::PhaseOf(PartId part) const {
  const auto it = plans_.find(part);
  if (it == plans_.end()) return streams_all_ ? SyncPhase::kStreaming : SyncPhase::kAnnounced;
  if (it->second.live == Live::kOn) return SyncPhase::kStreaming;
  return it->second.asked.empty() ? SyncPhase::kAnnounced : SyncPhase::kReplicating;
}

std::optional<Request> Planner::NextOf(const store::Part& part, const Plan& plan) const {
  if (!part.binding()) return std::nullopt;
  std::optional<Request> request = NextRange(part.ledger().wanted(), plan.asked, step_);
  if (!streams_all_ && plan.live == Live::kOff) {
    Time seam = part.known_until().value_or(kAllTime.after);
    if (!plan.asked.empty()) seam = std::max(seam, plan.asked.back().before);
    if (!request) request = Request{.range = {seam, seam}, .limit = seam};
    request->start_streaming = request->range.before >= seam;
  }
  if (request) request->part = part.binding()->remote_id;
  return request;
}

void Planner::Schedule(PartId id) {
  Plan& plan = PlanOf(id);
  if (plan.turn) turns_.erase({*std::exchange(plan.turn, std::nullopt), id});
  const store::Part* part = child_.catalog().Find(id);
  if (const auto request = part == nullptr ? std::nullopt : NextOf(*part, plan)) {
    plan.turn = request->range.after;
    turns_.emplace(request->range.after, id);
  } else if (plan.asked.empty() && (part == nullptr || (streams_all_ && plan.live == Live::kOn))) {
    plans_.erase(id);
  }
}

void Planner::Start() {
  for (const auto& [id, part] : child_.catalog().parts()) {
    if (!streams_all_ || !part->ledger().wanted().empty()) Schedule(id);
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
  Plan& plan = PlanOf(part.id());
  if (streaming) {
    // The announcement may have crossed the request, whose range is then still to be answered.
    EndStreamingRequest(plan, plan.seam);
    plan.live = Live::kOn;
  } else if (plan.live != Live::kRequested) {
    plan.live = Live::kOff;
  }
  Schedule(part.id());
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
  Schedule(part.id());
}

std::optional<Request> Planner::Next() {
  while (!turns_.empty()) {
    const auto [turn, id] = *turns_.begin();
    Plan& plan = PlanOf(id);
    if (plan.asked.size() >= kMaxRequestsPerPart) break;
    // Eviction may have changed the part since it took its turn.
    const store::Part* part = child_.catalog().Find(id);
    const auto request = part == nullptr ? std::nullopt : NextOf(*part, plan);
    const bool is_current = request && request->range.after == turn;
    if (is_current) {
      const TimeRange asked{turn, request->start_streaming ? Time::max() : request->range.before};
      plan.asked.insert(std::ranges::upper_bound(plan.asked, turn, {}, &TimeRange::after), asked);
      ++in_flight_;
      if (request->start_streaming) {
        plan.live = Live::kRequested;
        plan.seam = request->range.before;
      }
    }
    Schedule(id);
    if (is_current) return request;
  }
  return std::nullopt;
}

}  // namespace gapless::replication
