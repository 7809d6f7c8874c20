#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gapless {

// The values are stored and sent. gapless.v1.GapReason describes each.
enum class GapReason : uint8_t {
  kBacklog = 1,
  kBacklogAtSource = 2,
  kOperator = 3,
  kOutsideWindow = 4,
  kReplicationOff = 5,
  kTooOld = 6,
  kSkippedAtSource = 7,
  kExpiredAtSource = 8,
  kEvictedAtSource = 9,
  kDamagedAtSource = 10,
  kSourceWiped = 11,
  kSourceRestored = 12,
  kExpired = 13,
  kEvicted = 14,
  kDamaged = 15,
  kSourceChanged = 16,
  kSeriesLimit = 17,
};

enum class GapState : uint8_t { kPending = 1, kSkipped = 2, kLost = 3 };

std::optional<GapReason> GapReasonFrom(int64_t number);

GapState StateOf(GapReason reason);

// What a receiver records when its sender lacks a span for this reason.
GapReason SeenFromReceiver(GapReason reason);

// The service does not want the span, and fetches it only after Resync.
bool IsUnwanted(GapReason reason);

// What --retention has removed is lost too, but by the operator's wish, so it is no gap.
inline bool IsListedLoss(GapReason reason) {
  return StateOf(reason) == GapState::kLost && reason != GapReason::kExpired;
}

std::string_view Explain(GapReason reason);

}  // namespace gapless
