#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "common/base/time.h"
#include "common/store/catalog/part_set.h"

namespace gapless::replication {

// All that passes between one subscription and the parent's dealings with its siblings. A part that
// has a backlog is referred to the siblings first, and upstream is asked only once it is released.
class Referrals {
 public:
  // Of which parts the subscription hears, and may fetch.
  enum class Reach : uint8_t { kNone, kPriority, kAll };

  explicit Referrals(Instant began) : began_(began) {}

  // For the subscription.

  void Refer(PartId part) {
    fresh_.Add(part);
    held_.Add(part);
  }
  void NoteLoss() { has_loss_ = true; }
  void SetReach(Reach reach) { reach_ = reach; }
  bool Holds(PartId part) const { return held_.Contains(part); }
  bool holds_any() const { return !held_.empty(); }
  bool has_released() const { return !released_.empty(); }
  std::optional<PartId> TakeReleased() {
    const std::optional<PartId> first = released_.First();
    if (first) released_.Remove(*first);
    return first;
  }

  // For the siblings.

  Instant began() const { return began_; }
  Reach reach() const { return reach_; }
  const store::PartSet& held() const { return held_; }
  store::PartSet TakeFresh() { return std::exchange(fresh_, {}); }
  bool TakeLoss() { return std::exchange(has_loss_, false); }
  void Hold(const store::PartSet& parts) { held_.Add(parts); }
  void Release(PartId part) {
    if (held_.Remove(part)) released_.Add(part);
  }

 private:
  const Instant began_;
  Reach reach_ = Reach::kAll;
  store::PartSet fresh_;
  store::PartSet held_;
  store::PartSet released_;
  bool has_loss_ = false;
};

// Finds the referrals of each child's present subscription.
class ReferralDesk {
 public:
  explicit ReferralDesk(bool has_siblings) : has_siblings_(has_siblings) {}

  // Null without siblings. They count for as long as the caller keeps them.
  std::shared_ptr<Referrals> Subscribe(const std::string& child, Instant now) {
    if (!has_siblings_) return nullptr;
    auto referrals = std::make_shared<Referrals>(now);
    by_child_[child] = referrals;
    return referrals;
  }
  std::shared_ptr<Referrals> Of(std::string_view child) const {
    const auto it = by_child_.find(child);
    return it == by_child_.end() ? nullptr : it->second.lock();
  }
  void DropEnded() {
    std::erase_if(by_child_, [](const auto& entry) { return entry.second.expired(); });
  }

 private:
  const bool has_siblings_;
  std::map<std::string, std::weak_ptr<Referrals>, std::less<>> by_child_;
};

}  // namespace gapless::replication
