#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "common/seals/check.h"
#include "common/verify/remote.h"

// What can be done about samples that contradict their seal.
namespace gapless::verify {

// The names of the metrics that a store has of a child, for each of `groups`.
absl::StatusOr<std::map<uint16_t, std::set<std::string>>> MetricsOf(
    store::Store& store, const std::string& child, const std::set<uint16_t>& groups);

// What a copy wants of its upstream again.
enum class Wanting : uint8_t {
  kAsDamaged,    // The seal's whole span, which is a gap until a peer has answered.
  kGaps,         // The gaps that it lists there.
  kSkippedGaps,  // Only those that it skipped. A lost span would be pending until the upstream is
                 // back.
};

// Has the siblings and the upstream asked again for what these groups of one seal lack.
absl::Status WantAgain(store::Store& store, const std::string& child,
                       std::span<const seals::Mismatch> mismatches, Wanting wanting);

// For a mismatch that is kWrong. It finds the samples that a sibling, or else the upstream, has
// otherwise, and takes that version only if the group then agrees with the seal. So a peer that is
// damaged too changes nothing. Returns how many samples it has replaced, which is 0 if no peer
// could help.
absl::StatusOr<uint64_t> Correct(store::Store& store, Peers& peers, const std::string& child,
                                 const seals::Mismatch& mismatch,
                                 const std::function<bool()>& is_cancelled);

}  // namespace gapless::verify
