#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gapless {

// Why a store lacks a span. The numbers are stored and sent, and gapless.v1.GapReason describes
// each. The names follow that public enum, in which "source" means the upstream peer.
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
  kMetered = 18,
  kLinkBudget = 19,
  kNotInBundle = 20,
  kAtSibling = 21,
  kLostAtSibling = 22,
};

enum class GapState : uint8_t { kPending = 1, kSkipped = 2, kLost = 3 };

std::optional<GapReason> GapReasonFrom(int64_t number);

GapState StateOf(GapReason reason);

// The reason that a receiver records when its upstream lacks a span for `reason`. For example, the
// upstream's kEvicted is the receiver's kEvictedAtSource.
GapReason SeenFromReceiver(GapReason reason);

// Whether the service itself chose to do without the span. Only Resync fetches such a span.
bool IsUnwanted(GapReason reason);

// Whether ListGaps shows the span as lost. The operator asked for what --retention removes, so that
// is not listed.
inline bool IsListedLoss(GapReason reason) {
  return StateOf(reason) == GapState::kLost && reason != GapReason::kExpired;
}

// Whether the loss is of a history that the child has left behind, and knows nothing of.
inline bool IsOfFormerLife(GapReason reason) {
  return reason == GapReason::kSourceWiped || reason == GapReason::kSourceRestored;
}

// Whether a sibling is asked for the span. Only upstream can name the series that are held back.
inline bool IsMendable(GapReason reason) {
  return !IsUnwanted(reason) && reason != GapReason::kSeriesLimit;
}

std::string_view Explain(GapReason reason);

}  // namespace gapless
