#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/model/interval_map.h"
#include "common/model/retention.h"
#include "common/seals/tally.h"

namespace gapless::seals {

// A group whose samples are not those that a seal counts.
struct Mismatch {
  enum class Kind : uint8_t {
    // The store has fewer.
    kMissing,  // No record of the store's says so.
    kListed,   // A gap says so, or an operator has closed one, or the samples are yet to be
               // announced.
    // It has as many.
    kWrong,        // They must be damaged.
    kConflicting,  // The child may have had both versions, or a gap may hide the rest.
    // These prove nothing.
    kExtra,    // It has more, and the seal's may or may not be among them.
    kRemoved,  // The store's limits have removed some of the span.
    kDeleted,  // The seal and the store differ in their deletions.
  };

  bool is_flaw() const { return kind == Kind::kMissing || kind == Kind::kWrong; }

  Kind kind{};
  uint16_t group = 0;
  TimeRange span;
  Fingerprint sealed;
  Fingerprint held;
  bool is_marked_damaged = false;

  friend bool operator==(const Mismatch&, const Mismatch&) = default;
};

// What one seal shows.
struct Verdict {
  TimeRange span;
  uint64_t sealed_samples = 0;
  bool is_partial = false;  // As in the seal.
  std::vector<Mismatch> mismatches;
  // What the store lists as gaps in the span, of the groups that match.
  std::vector<TimeRange> uncounted_gaps;
};

struct CheckScope {
  std::string child;
  TimeRange range = kAllTime;  // A seal that overlaps it is checked whole.
  std::optional<uint16_t> group;
  bool reads_unsealed = false;  // Reads the rest of the range too, for its checksums.
  Retention retention;          // The store's.
};

// Checks the decoded samples against each seal, in order of days and in bounded memory, while
// writes go on. `take` is called with no lock held. Returns the number of samples that it has read.
absl::StatusOr<uint64_t> CheckSeals(store::Store& store, const CheckScope& scope, const Pace& pace,
                                    absl::FunctionRef<absl::Status(const Verdict&)> take);

}  // namespace gapless::seals
