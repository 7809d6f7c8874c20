#include "common/base/flood_gate.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace gapless {

std::optional<FloodGate::Pass> FloodGate::Admit(std::string_view line, Instant now) {
  const size_t key = std::hash<std::string_view>()(line);
  const auto known = seen_.find(key);
  if (known != seen_.end() && now - known->second.written < kRepeatInterval) {
    ++known->second.suppressed;
    return std::nullopt;
  }
  if (paid_until_ - now >= kBurstLines * kSteadyInterval) {
    ++dropped_;
    return std::nullopt;
  }
  paid_until_ = std::max(paid_until_, now) + kSteadyInterval;
  if (known == seen_.end() && seen_.size() == kMaxRemembered) {
    seen_.erase(std::min_element(seen_.begin(), seen_.end(), [](const auto& a, const auto& b) {
      return a.second.written < b.second.written;
    }));
  }
  const Seen before = std::exchange(seen_[key], Seen{.written = now});
  return Pass{.suppressed = before.suppressed, .dropped = std::exchange(dropped_, 0)};
}

}  // namespace gapless
