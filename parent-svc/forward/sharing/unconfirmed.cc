#include "parent-svc/forward/sharing/unconfirmed.h"

#include <algorithm>

namespace gapless::forward {

std::optional<Unconfirmed::Slots::iterator> Unconfirmed::Open(int64_t slot, Instant now) {
  if (slots_.size() >= kMaxSlots && !slots_.contains(slot)) return std::nullopt;
  return slots_.try_emplace(slot, Slot{.opened = now}).first;
}

void Unconfirmed::AddRow(Time time, uint64_t hash, Instant now) {
  const TimeRange row = TimeRange::Closed(time, time);
  const auto open = Open(SlotOf(time), now);
  if (!open) return AddPast(row);
  Slot& slot = (*open)->second;
  slot.balance.Add(hash);
  slot.rows = slot.rows.Hull(row);
  if (added_) Include(row, *added_);
  if (slot.balance == Fingerprint()) slots_.erase(*open);
}

void Unconfirmed::AddPast(TimeRange range) {
  Include(range, past_);
  if (added_) Include(range, *added_);
}

void Unconfirmed::Credit(int64_t slot, Fingerprint rows, Instant now) {
  const auto open = Open(slot, now);
  if (!open) return;
  Fingerprint& balance = (*open)->second.balance;
  balance += {0 - rows.samples, 0 - rows.hash};
  if (balance == Fingerprint()) slots_.erase(*open);
}

bool Unconfirmed::has_credit() const {
  return std::ranges::any_of(slots_, [](const auto& slot) {
    return static_cast<int64_t>(slot.second.balance.samples) < 0;
  });
}

void Unconfirmed::Age(Instant now) {
  std::erase_if(slots_, [&](const auto& entry) {
    const bool is_old = now >= entry.second.opened + kSlotLifetime;
    if (is_old) Include(entry.second.rows, past_);
    return is_old;
  });
}

void Unconfirmed::Confirm(TimeRange range) {
  for (const TimeRange measured : added_.value().Holes(range)) Remove(measured);
}

void Unconfirmed::Remove(TimeRange range) {
  std::erase_if(slots_, [&](const auto& entry) {
    if (!entry.second.rows.Overlaps(range)) return false;
    past_.Set(entry.second.rows, true);
    return true;
  });
  past_.Erase(range);
  JoinNearest(past_, kMaxSharedSpans);
}

Spans Unconfirmed::All() const {
  Spans all = past_;
  for (const auto& [number, slot] : slots_) Include(slot.rows, all);
  return all;
}

Time Unconfirmed::after() const {
  const Time past = past_.empty() ? kAllTime.before : past_.front().range.after;
  const auto first =
      std::ranges::find_if(slots_, [](const auto& slot) { return !slot.second.rows.empty(); });
  return first == slots_.end() ? past : std::min(past, first->second.rows.after);
}

}  // namespace gapless::forward
