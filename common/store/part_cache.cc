#include "common/store/part_cache.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::store {
namespace {

constexpr size_t kRecentReviews = ActiveSeries::kWindow / std::chrono::minutes(1);
constexpr size_t kYoungAges = 5;
constexpr size_t kShareForOld = 6;
// Many grow old at once, and the store's lock is held meanwhile.
constexpr size_t kOldPerTrim = 4096;
// One commit prepares these, and keeps pace with a writer that brings more.
constexpr size_t kPreparedPerCommit = 1024;
constexpr size_t kSealedPerCommit = size_t{1} << 20;

// Roughly, with its chart and its places in the catalog's tables.
size_t BytesOf(const Part& part) {
  constexpr size_t kTableBytes = 192;
  constexpr size_t kAllocatorBytes = 16;
  size_t bytes = sizeof(Part) + sizeof(Chart) + kTableBytes + part.chart().labels.packed().size() +
                 part.chart().metadata.help.size();
  for (const Dimension& series : part.dimensions()) {
    bytes += sizeof(series) + series.labels.packed().size() + 2 * kAllocatorBytes;
  }
  return bytes;
}

}  // namespace

void PartCache::NoteLoaded(ChildStore& child, Part& part) {
  part.came_back_ = !reviews_.empty() && part.sealed_revision() > reviews_.front();
  NoteDefined(child, part);
}

void PartCache::NoteDefined(ChildStore& child, const Part& part) {
  const MutexLock lock(fresh_mutex_);
  if (!fresh_.empty() && fresh_.back().child == &child && fresh_.back().part == part.id()) return;
  fresh_.push_back({&child, part.id()});
}

void PartCache::Forget(const ChildStore& child) {
  const auto is_its = [&](const Entry& entry) { return entry.child == &child; };
  const MutexLock lock(fresh_mutex_);
  std::erase_if(fresh_, is_its);
  std::erase_if(unready_, is_its);
  std::erase_if(prepared_, is_its);
  absl::erase_if(queue_, [&](const auto& entry) {
    if (is_its(entry.second)) queued_bytes_ -= entry.second.bytes;
    return is_its(entry.second);
  });
}

// Samples of any age may be written row by row, as when a history is imported. To unload such parts
// between two rows would be slow, so one that has come back for more is alive too.
bool PartCache::IsAlive(const ChildStore& child, const Part& part) const {
  const bool has_head = part.head_samples() > 0;
  if (has_head && !may_seal_) return true;
  if (!options_.keeps_alive) return false;
  return (has_head && part.came_back_ && part.revision() > reviews_.front()) ||
         ActiveSeries::HasAny(part, child.Now());
}

void PartCache::Enqueue(ChildStore& child, Part& part) {
  if (const auto old = queue_.extract(uint64_t{part.ticket_})) queued_bytes_ -= old.mapped().bytes;
  part.ticket_ = next_ticket_++;
  const Entry entry{&child, part.id(), static_cast<uint32_t>(BytesOf(part)), part.last_change()};
  queue_.emplace_hint(queue_.end(), uint64_t{part.ticket_}, entry);
  queued_bytes_ += entry.bytes;
}

Part* PartCache::FindWaiting(const Entry& entry) {
  Part* part = entry.child->catalog().FindLoaded(entry.part);
  return part != nullptr && part->ticket_ == kWaitingTicket ? part : nullptr;
}

void PartCache::Retire(const Entry& entry, Part& part) {
  ChildStore& child = *entry.child;
  part.ticket_ = 0;
  if (IsAlive(child, part)) return;
  if (part.head_samples() > 0 || part.is_unsaved() ||
      child.catalog().unindexed().Contains(part.id())) {
    part.ticket_ = kWaitingTicket;
    unready_.push_back(entry);
    ++newly_unready_;
    return;
  }
  child.Unload(part);
  ++unloaded_;
}

bool PartCache::is_over_size() const {
  return queued_bytes_ > options_.bytes ||
         (queued_bytes_ > options_.bytes / kShareForOld && queue_.begin()->first < ages_.front());
}

void PartCache::Age() {
  ages_.push_back(next_ticket_);
  if (ages_.size() > kYoungAges) ages_.pop_front();
}

void PartCache::Trim() {
  {
    const MutexLock lock(fresh_mutex_);
    for (const Entry& entry : std::exchange(fresh_, {})) {
      if (Part* part = entry.child->catalog().FindLoaded(entry.part)) Enqueue(*entry.child, *part);
    }
  }
  for (const Entry& entry : std::exchange(prepared_, {})) {
    if (Part* part = FindWaiting(entry)) Retire(entry, *part);
  }
  for (size_t old = 0; is_over_size();) {
    if (queued_bytes_ <= options_.bytes && ++old > kOldPerTrim) break;
    const auto [ticket, entry] = *queue_.begin();
    queue_.erase(queue_.begin());
    queued_bytes_ -= entry.bytes;
    Part* part = entry.child->catalog().FindLoaded(entry.part);
    if (part == nullptr || part->ticket_ != ticket) continue;
    // One that is still being written gets another round.
    if (part->last_change() > entry.last_change && !IsAlive(*entry.child, *part)) {
      Enqueue(*entry.child, *part);
    } else {
      Retire(entry, *part);
    }
  }
}

absl::Status PartCache::Prepare() {
  const size_t parts = kPreparedPerCommit + std::exchange(newly_unready_, 0);
  for (size_t sealed = 0;
       !unready_.empty() && prepared_.size() < parts && sealed < kSealedPerCommit;
       unready_.pop_front()) {
    const Entry& entry = prepared_.emplace_back(unready_.front());
    Part* part = FindWaiting(entry);
    if (part == nullptr || IsAlive(*entry.child, *part)) continue;
    sealed += part->head_samples();
    GAPLESS_RETURN_IF_ERROR(entry.child->SealPart(*part));
    if (entry.child->catalog().unindexed().Contains(part->id())) entry.child->Index(part->id());
  }
  return absl::OkStatus();
}

void PartCache::BeginReview(Revision now) {
  reviews_.push_back(now);
  if (reviews_.size() > kRecentReviews) reviews_.pop_front();
}

void PartCache::Review(ChildStore& child, Part& part) {
  if (part.ticket_ == 0 && !IsAlive(child, part)) Enqueue(child, part);
}

}  // namespace gapless::store
