#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gapless::replication {

// What became of a message from upstream, and so what the caller must do next.
struct [[nodiscard]] ApplyResult {
  enum class Kind : uint8_t {
    kApplied,
    // The batch names a part or a series that this store has dropped since it was defined.
    // Subscribe again, and ask for every definition.
    kNeedsDefinitions,
    // The message breaks a rule. End the session. What was staged before may still be committed.
    kPeerFault,
    // The store or the destination has failed. Abandon the transaction.
    kLocalFailure,
  };

  ApplyResult() = default;
  // A plain error is this store's own.
  ApplyResult(absl::Status status)  // NOLINT(google-explicit-constructor)
      : kind(status.ok() ? Kind::kApplied : Kind::kLocalFailure), error(std::move(status)) {}
  ApplyResult(Kind of_kind, absl::Status why) : kind(of_kind), error(std::move(why)) {}

  static ApplyResult NeedsDefinitions() { return {Kind::kNeedsDefinitions, absl::OkStatus()}; }
  static ApplyResult PeerFault(absl::Status why) { return {Kind::kPeerFault, std::move(why)}; }
  static ApplyResult PeerFault(absl::string_view why) {
    return PeerFault(absl::InvalidArgumentError(why));
  }

  bool ok() const { return kind == Kind::kApplied; }

  Kind kind = Kind::kApplied;
  absl::Status error;  // Explains kPeerFault and kLocalFailure.
};

}  // namespace gapless::replication
