#include "common/store/changes/subscribers.h"

#include <algorithm>
#include <chrono>

namespace gapless::store {
namespace {

constexpr size_t kMaxRecentWrites = 256;
constexpr size_t kMaxBundles = 16;
// A subscriber that keeps up reports every second. Saving that would only wear the disk.
constexpr Millis kSubscriberSaveStep = std::chrono::seconds(30);

}  // namespace

void SubscriberTable::Add(const std::string& name, bool is_presumed) {
  subscribers_[name] = {.is_presumed = is_presumed};
  dirty_.MarkState();
}

bool SubscriberTable::RemoveIf(absl::FunctionRef<bool(std::string_view)> is_chosen) {
  const bool found =
      std::erase_if(subscribers_, [&](const auto& entry) { return is_chosen(entry.first); }) > 0;
  if (found) dirty_.MarkState();
  return found;
}

void SubscriberTable::ForgetReports() {
  for (auto& [name, subscriber] : subscribers_) subscriber = {};
  dirty_.MarkState();
}

void SubscriberTable::NoteReport(std::string_view name, Revision complete_revision,
                                 Time complete_until, double completion) {
  const auto it = subscribers_.find(name);
  if (it == subscribers_.end()) return;
  Subscriber& subscriber = it->second;
  Time needs_after = complete_until;
  for (auto write = recent_writes_.rbegin();
       write != recent_writes_.rend() && write->first > complete_revision; ++write) {
    needs_after = std::min(needs_after, write->second);
  }
  if (complete_revision < recent_since_) {
    Time unwritten_until = subscriber.needs_after;
    for (const auto& [revision, earliest_since] : subscriber.bundles) {
      if (revision <= complete_revision)
        unwritten_until = std::max(unwritten_until, earliest_since);
    }
    needs_after = std::min(needs_after, unwritten_until);
  }

  if (needs_after < subscriber.needs_after || (completion == 1) != (subscriber.completion == 1)) {
    dirty_.MarkState();
  } else if (needs_after.time_since_epoch() / kSubscriberSaveStep !=
             subscriber.needs_after.time_since_epoch() / kSubscriberSaveStep) {
    dirty_.MarkStateForLater();
  }
  subscriber = {needs_after,           complete_revision,  completion,
                /*is_presumed=*/false, subscriber.evicted, std::move(subscriber.bundles)};
}

void SubscriberTable::NoteBundle(const std::string& name, Revision revision) {
  std::vector<SentBundle>& bundles = subscribers_.at(name).bundles;
  // The oldest stays, since it serves for the receipt of any later bundle, if less well.
  if (bundles.size() >= kMaxBundles) bundles.erase(bundles.begin() + 1);
  bundles.push_back({revision});
  dirty_.MarkState();
}

void SubscriberTable::NoteWrite(Revision revision, Time earliest) {
  const auto lower = [&](Time& time) {
    if (earliest >= time) return;
    time = earliest;
    dirty_.MarkState();
  };
  for (auto& [name, subscriber] : subscribers_) {
    lower(subscriber.needs_after);
    for (SentBundle& bundle : subscriber.bundles) lower(bundle.earliest_since);
  }
  recent_writes_.emplace_back(revision, earliest);
  if (recent_writes_.size() > kMaxRecentWrites) {
    recent_since_ = recent_writes_.front().first;
    recent_writes_.pop_front();
  }
}

void SubscriberTable::NoteEvicted(TimeRange range) {
  for (auto& [name, subscriber] : subscribers_) {
    const TimeRange needed{std::max(range.after, subscriber.needs_after), range.before};
    if (needed.empty()) continue;
    subscriber.evicted =
        subscriber.evicted.before == needed.after ? subscriber.evicted.Hull(needed) : needed;
    dirty_.MarkState();
  }
}

}  // namespace gapless::store
