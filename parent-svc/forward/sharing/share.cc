// What a Share does with samples.
#include "parent-svc/forward/sharing/share.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

namespace gapless::forward {
namespace {

// It is the same in every process.
uint64_t HashOfName(const SeriesName& name) {
  const std::string_view chart = name.chart.packed();
  const std::string_view dimension = name.dimension.packed();
  return XXH3_64bits_withSeed(dimension.data(), dimension.size(),
                              XXH3_64bits(chart.data(), chart.size()));
}

uint64_t HashOfRow(uint64_t name, Time time) {
  return Mix(name + Mix(static_cast<uint64_t>(ToUnixMillis(time))));
}

}  // namespace

Share::Share(Books& books, StoreId self, Instant now)
    : books_(books), self_(self), last_tick_(now) {
  const MutexLock lock(mutex_);
  for (auto& [name, page] : books_.ReadPages()) {
    Child& child = ChildOf(name, now);
    for (const auto& span : page.unconfirmed) child.unconfirmed.AddPast(span.range);
    child.known_after = page.known_after;
    child.written = std::move(page);
    // A sibling may have sent the queue while this parent was down.
    child.may_have_queue = true;
    books_.SetPaused(name, true);
  }
}

Share::Child& Share::ChildOf(const std::string& name, Instant now) {
  return children_.try_emplace(name, now).first->second;
}

const Share::Child* Share::Find(std::string_view name) const {
  const auto it = children_.find(name);
  return it == children_.end() ? nullptr : &it->second;
}

bool Share::HoldRows(const SeriesRun& run, Instant now) {
  const MutexLock lock(mutex_);
  Child& child = ChildOf(run.series.child, now);
  if (child.role == Role::kActive) return false;
  const uint64_t name = HashOfName(run.series.name);
  for (const Point point : run.points) {
    child.unconfirmed.AddRow(point.time, HashOfRow(name, point.time), now);
  }
  edited_.insert(run.series.child);
  return true;
}

void Share::NoteDelivered(const SeriesRun& run) {
  const uint64_t name = HashOfName(run.series.name);
  const MutexLock lock(mutex_);
  const auto it = children_.find(run.series.child);
  if (it == children_.end()) return;
  std::map<int64_t, Fingerprint>& delivered = it->second.delivered;
  for (const Point point : run.points) {
    const int64_t slot = SlotOf(point.time);
    if (delivered.size() < kMaxSlots || delivered.contains(slot)) {
      delivered[slot].Add(HashOfRow(name, point.time));
    }
  }
}

std::pair<std::optional<StoreId>, TimeRange> Share::HistoryOf(const Child& child, Instant now) {
  std::pair<std::optional<StoreId>, TimeRange> widest;
  for (const auto& [id, sibling] : child.siblings) {
    const TimeRange history = sibling.done.Intersect({kAllTime.after, child.known_after});
    if (now < sibling.heard + kWaitForHistory && history.length() > widest.second.length()) {
      widest = {id, history};
    }
  }
  return widest;
}

TimeRange Share::HoldPast(const std::string& name, TimeRange range, Instant now) {
  const MutexLock lock(mutex_);
  Child& child = ChildOf(name, now);
  if (child.role == Role::kActive) range = range.Intersect(HistoryOf(child, now).second);
  if (range.empty()) return {};
  child.unconfirmed.AddPast(range);
  edited_.insert(name);
  return range;
}

Spans Share::Sendable(const Child& child, Instant now) {
  const Spans all = child.unconfirmed.All();
  Spans sendable;
  if (child.role == Role::kActive || child.takeover.is_ready) {
    sendable = all;
    const TimeRange history = HistoryOf(child, now).second;
    for (const auto& span : child.unconfirmed.past().Within(history)) sendable.Erase(span.range);
  }
  for (const auto& wanted : child.to_send) {
    for (const auto& span : all.Within(wanted.range)) sendable.Set(span.range, true);
  }
  return sendable;
}

std::vector<Share::Release> Share::PlanReleases(Instant now) {
  const MutexLock lock(mutex_);
  std::vector<Release> releases;
  for (const std::string& name : std::exchange(moving_, {})) {
    const auto it = children_.find(name);
    if (it == children_.end()) continue;
    Child& child = it->second;
    if (child.role == Role::kStandby && child.may_have_queue) HandBack(name, child);
    using enum Books::Urgency;
    releases.push_back({name, Sendable(child, now),
                        child.takeover.is_ready       ? kBeforeLiveRows
                        : child.role == Role::kActive ? kBacklog
                                                      : kPinned});
    child.to_send = {};
  }
  return releases;
}

void Share::Settle(Instant now) {
  for (const auto& [name, spans, urgency] : PlanReleases(now)) {
    // After a failure the spans are still unconfirmed, and their turn comes again.
    if (!spans.empty() && !books_.Enqueue(name, spans, urgency).ok()) continue;
    const MutexLock lock(mutex_);
    const auto it = children_.find(name);
    if (it == children_.end()) continue;
    Child& child = it->second;
    for (const auto& span : spans) child.unconfirmed.Remove(span.range);
    edited_.insert(name);
    if (urgency != Books::Urgency::kBeforeLiveRows || !child.takeover.is_ready) continue;
    child.role = Role::kActive;
    child.takeover = {};
    takeovers_ += std::exchange(child.last_active, std::nullopt) ? 1 : 0;
    if (std::exchange(child.may_have_queue, false)) books_.SetPaused(name, false);
  }
  const MutexLock lock(mutex_);
  for (const std::string& name : std::exchange(edited_, {})) {
    if (const auto it = children_.find(name); it != children_.end()) Write(name, it->second);
  }
}

// The active sibling has the same samples to send. They are written down as unconfirmed before they
// leave the queue.
void Share::HandBack(const std::string& name, Child& child) {
  const Spans movable = books_.Movable(name);
  for (const auto& span : movable) child.unconfirmed.AddPast(span.range);
  Write(name, child);
  books_.Dequeue(name, movable);
  if (!movable.empty()) return;
  child.may_have_queue = false;
  books_.SetPaused(name, false);
}

void Share::Write(const std::string& name, Child& child) {
  Books::Page page{child.unconfirmed.All(), child.known_after};
  if (page == child.written) return;
  books_.WritePage(name, page);
  child.written = std::move(page);
}

bool Share::has_moves() const {
  const MutexLock lock(mutex_);
  return !moving_.empty();
}

bool Share::StandsBy(std::string_view name) const {
  const MutexLock lock(mutex_);
  const Child* child = Find(name);
  return child != nullptr && child->role == Role::kStandby;
}

bool Share::WantsBackfill(std::string_view name) const {
  const MutexLock lock(mutex_);
  const Child* child = Find(name);
  return child != nullptr && (child->role == Role::kStandby || child->role == Role::kActive);
}

Time Share::NeedsAfter(std::string_view name) const {
  const MutexLock lock(mutex_);
  const Child* child = Find(name);
  return child == nullptr ? kAllTime.before : child->unconfirmed.after();
}

uint64_t Share::yields() const {
  const MutexLock lock(mutex_);
  return yields_;
}

uint64_t Share::takeovers() const {
  const MutexLock lock(mutex_);
  return takeovers_;
}

Share::Status Share::status() const {
  const MutexLock lock(mutex_);
  Status status{.takeovers = takeovers_};
  for (const auto& [name, child] : children_) {
    Status::Child& entry = status.children.emplace_back(
        Status::Child{.name = name,
                      .is_active = child.role == Role::kActive,
                      .unconfirmed = child.unconfirmed.All().TotalLength()});
    const auto active =
        child.last_active ? child.siblings.find(*child.last_active) : child.siblings.end();
    if (child.role == Role::kStandby && active != child.siblings.end()) {
      entry.forwarded_by = active->second.name;
    }
  }
  return status;
}

}  // namespace gapless::forward
